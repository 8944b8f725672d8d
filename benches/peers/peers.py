"""Times one job in the PyPI package mirt: python peers.py mirt [JOB FILE]

Its output has the format of peers.R. The job `convert` writes FILE in the formats that difstudy reads.
"""

import platform
import sys
import time
from importlib.metadata import version
from pathlib import Path

import mirt
import numpy as np
import pandas as pd
import pyreadstat
from numpy.typing import NDArray


def run_job(job: str, items: NDArray[np.int_], group: NDArray[np.int_]) -> None:
    """Runs a job at the package's defaults. The one-group 2PL needs 61 nodes to match difstudy."""
    is_dichotomous = items.max() == 1
    if job == "one_group":
        mirt.fit_mirt(
            items,
            "2PL" if is_dichotomous else "GRM",
            n_quadpts=61 if is_dichotomous else 21,
        )
    elif job == "multigroup":
        mirt.fit_multigroup(
            items, group, "2PL" if is_dichotomous else "GRM", invariance="strict"
        )
    elif job == "likelihood_ratio":
        mirt.dif(items, group, "2PL" if is_dichotomous else "GRM")
    else:
        raise ValueError(f"unknown job: {job}")


def convert_file(data: pd.DataFrame, path: Path) -> None:
    data.to_parquet(path.with_suffix(".parquet"))
    pyreadstat.write_sav(data, str(path.with_suffix(".sav")))
    pyreadstat.write_dta(data, str(path.with_suffix(".dta")))


def main() -> None:
    print(version("mirt"), "on Python", platform.python_version())
    if len(sys.argv) < 4:
        return
    job, path = sys.argv[2], Path(sys.argv[3])
    data = pd.read_csv(path)
    items = data.drop(columns="group").fillna(-1).to_numpy(dtype=np.int_)
    group = pd.factorize(data["group"], sort=True)[0]
    if job != "convert":
        # Warm up: the package loads its submodules lazily, which must not be timed.
        run_job(
            job, np.random.default_rng(1).integers(2, size=(60, 3)), np.arange(60) % 2
        )
    print("ready", flush=True)
    start = time.perf_counter()
    if job == "convert":
        convert_file(data, path)
    else:
        run_job(job, items, group)
    print("seconds", time.perf_counter() - start)


if __name__ == "__main__":
    main()
