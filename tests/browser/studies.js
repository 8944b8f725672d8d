// Writes simulated data and specs that stress a report's layout to the directory in the first argument.

import { writeFileSync } from "node:fs";
import { join } from "node:path";

const outputDirectory = process.argv[2];
let state = 20_091;
const drawUniform = () => (state = (state * 48_271) % 2_147_483_647) / 2_147_483_647;
const drawNormal = () => Math.sqrt(-2 * Math.log(drawUniform())) * Math.cos(2 * Math.PI * drawUniform());
const formatCsv = (rows) => rows.map((row) => row.map((cell) => `"${String(cell).replaceAll('"', '""')}"`).join(",")).join("\n");

/** Simulates graded responses, with the thresholds of each item in each group shifted by `shift(item, group)`. */
function writeStudy(name, { title, items, groups, personsPerGroup, shift, wording, ...sections }) {
  const rows = groups.flatMap((_, group) =>
    Array.from({ length: personsPerGroup }, () => {
      const trait = drawNormal();
      const drawResponse = (_name, item) => {
        const probability = drawUniform();
        const latent = trait + Math.log(probability / (1 - probability)) / (1.2 + (item % 3) / 3) - shift(item, group);
        return [-0.8, 0.1, 1].filter((threshold) => latent > threshold).length;
      };
      return [group, ...items.map(drawResponse)];
    }),
  );
  writeFileSync(join(outputDirectory, `${name}.csv`), formatCsv([["group", ...items], ...rows]));
  const data = {
    file: `${name}.csv`,
    simulated: true,
    items,
    wordings: Object.fromEntries(items.map((item) => [item, wording(item)])),
    groups: { group: { reference: 0, labels: { ...groups } } },
  };
  const spec = { title, seed: 1, data: { [name]: data }, models: { grm: { kind: "graded" } }, ...sections };
  writeFileSync(join(outputDirectory, `${name}.yaml`), JSON.stringify(spec));
}

const listNumberedNames = (prefix, length) => Array.from({ length }, (_, index) => `${prefix}${index + 1}`);
const likelihoodRatio = { method: "likelihood_ratio", model: "grm", anchor: "purified" };
const buildSpecialNamesStudy = (fifthItem) => ({
  title: "<script>alert(1)</script> & 50% more_",
  items: ["<script>", "a|b", "50% & more_", "=1+1", fifthItem, "$x^2$ {\\y} #~", ...listNumberedNames("q", 8)],
  groups: ["*men* <b>", "=women|"],
  personsPerGroup: 600,
  shift: (item, group) => (item < 6 ? group * (item % 2 ? 0.7 : -0.7) : 0),
  wording: (item) => `I felt "${item}" [often](x)`,
  anchors: { purified: { strategy: "purify" } },
  tests: { lr: likelihoodRatio, mh: { method: "mantel_haenszel", anchor: "purified" } },
  effects: { impact: { kind: "impact", test: "lr" } },
});

writeStudy("latin", buildSpecialNamesStudy("déprimé"));
writeStudy("japanese", buildSpecialNamesStudy("悲しい"));
writeStudy("large", {
  title: "One hundred items with long names and wordings, in five groups",
  items: listNumberedNames("physical_functioning_bank_item_", 100),
  groups: ["England and Wales", "Scotland", "Northern Ireland", "Republic of Ireland", "Born elsewhere and resident for under five years"],
  personsPerGroup: 200,
  shift: (item, group) => (item % 9 === 0 && group === 1 + (item % 4) ? (item % 2 ? 0.9 : -0.9) : 0),
  wording: () => "In the past seven days, how much did your health limit you in doing moderate work around the house, such as vacuuming, sweeping floors or carrying in groceries?",
  anchors: {
    most: { strategy: "fixed", items: listNumberedNames("physical_functioning_bank_item_", 100).filter((_, item) => item % 9 > 0) },
    others: { strategy: "all_other" },
  },
  tests: { wald: { method: "wald", model: "grm", anchor: "most" }, mh: { method: "mantel_haenszel", anchor: "others" } },
});
writeStudy("countries", {
  title: "Thirty countries against pooled parameters",
  items: listNumberedNames("reading_item_", 12),
  groups: ["The former Yugoslav Republic of Macedonia", ...listNumberedNames("Country ", 29)],
  personsPerGroup: 300,
  shift: (item, group) => (item < 3 && group % 10 === item ? (-1) ** item : 0),
  wording: (item) => `Question ${item}`,
  tests: { pooled: { method: "rmsd" } },
});
writeStudy("clean", {
  title: "Nothing to find",
  items: listNumberedNames("q", 8),
  groups: ["men", "women"],
  personsPerGroup: 150,
  shift: () => 0,
  wording: (item) => `Question ${item}`,
  anchors: { purified: { strategy: "purify" } },
  tests: { lr: { ...likelihoodRatio, adjust: "bonferroni", alpha: 0.001 } },
});
