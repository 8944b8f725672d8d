//! An in-memory table, backed by an Arrow record batch.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, BooleanBuilder, Float64Array, Float64Builder, Int64Array, Int64Builder,
    RecordBatch, StringArray, StringBuilder,
};
use arrow::datatypes::DataType;
use indexmap::IndexMap;

use super::{Cell, ColumnType, TableError, TableRow, TableSchema};
use crate::dif::results::FromCells;

/// Named, typed columns of equal length. Cloning is cheap.
#[derive(Clone, Debug, PartialEq)]
pub struct Table(pub(super) RecordBatch);

/// The values of a row's label columns, in the order of its schema. An absent column or an empty cell is `None`.
pub type LabelValues<const N: usize> = [Option<String>; N];

/// A borrowed column of a [`Table`].
#[derive(Clone, Copy, Debug)]
pub struct TableColumn<'a>(TypedArray<'a>);

#[derive(Clone, Copy, Debug)]
enum TypedArray<'a> {
    Text(&'a StringArray),
    Int(&'a Int64Array),
    Float(&'a Float64Array),
    Bool(&'a BooleanArray),
}

impl<'a> TableColumn<'a> {
    /// Returns `None` if the data type of `array` is not a [`ColumnType`].
    pub(super) fn from_array(array: &'a dyn Array) -> Option<Self> {
        Some(Self(match array.data_type() {
            DataType::Utf8 => TypedArray::Text(array.as_string()),
            DataType::Int64 => TypedArray::Int(array.as_primitive()),
            DataType::Float64 => TypedArray::Float(array.as_primitive()),
            DataType::Boolean => TypedArray::Bool(array.as_boolean()),
            _ => return None,
        }))
    }

    /// The column's type.
    pub fn column_type(self) -> ColumnType {
        match self.0 {
            TypedArray::Text(_) => ColumnType::Text,
            TypedArray::Int(_) => ColumnType::Int,
            TypedArray::Float(_) => ColumnType::Float,
            TypedArray::Bool(_) => ColumnType::Bool,
        }
    }

    /// The value at the index `row`.
    #[inline(always)]
    pub fn get(self, row: usize) -> Cell<'a> {
        match self.0 {
            TypedArray::Text(array) if array.is_valid(row) => Cell::Text(array.value(row)),
            TypedArray::Int(array) if array.is_valid(row) => Cell::Int(array.value(row)),
            TypedArray::Float(array) if array.is_valid(row) => Cell::Float(array.value(row)),
            TypedArray::Bool(array) if array.is_valid(row) => Cell::Bool(array.value(row)),
            _ => Cell::Empty,
        }
    }
}

impl Table {
    /// Converts the text column `name` to integers, if each of its cells is exactly the text of one.
    pub fn parse_integer_column(&self, name: &str) -> Self {
        let Some((index, (_, column))) = self.columns().enumerate().find(|(_, (other, _))| *other == name) else {
            return self.clone();
        };
        let parse_cell = |row| {
            column
                .get(row)
                .as_text()
                .and_then(|text| text.parse::<i64>().ok().filter(|value| value.to_string() == text))
        };
        let Some(values) = (0..self.row_count()).map(parse_cell).collect::<Option<Vec<_>>>() else {
            return self.clone();
        };
        let types = self
            .columns()
            .map(|(other, column)| (other, if other == name { ColumnType::Int } else { column.column_type() }));
        let mut builder = TableBuilder::new(types);
        for (row, value) in values.into_iter().enumerate() {
            builder.push(
                self.row(row).enumerate().map(|(other, cell)| if other == index { Cell::Int(value) } else { cell }),
            );
        }
        builder.finish()
    }

    /// A table of `rows`, without label columns.
    pub fn from_rows<R: TableRow>(rows: &[R]) -> Self {
        let mut builder = R::SCHEMA.builder();
        rows.iter().for_each(|row| builder.push_row(&[], row));
        builder.finish()
    }

    /// Reads the rows as structs. Fields are matched to columns by name, and other columns are ignored.
    pub fn read_rows<R: FromCells>(&self) -> Result<Vec<R>, TableError> {
        let columns = self.select_columns(R::SCHEMA)?;
        let mut rows = Vec::with_capacity(self.row_count());
        for index in 0..self.row_count() {
            let cells = columns.iter().map(|column| column.get(index));
            rows.push(R::from_cells(cells).ok_or(TableError::InvalidRow { table: R::SCHEMA.name, index })?);
        }
        Ok(rows)
    }

    /// Like [`Self::read_rows`], but groups the rows by the `N` label columns of `R`, in order of first appearance.
    pub fn read_grouped_rows<R: FromCells, const N: usize>(
        &self,
    ) -> Result<IndexMap<LabelValues<N>, Vec<R>>, TableError> {
        const { assert!(R::SCHEMA.label_columns.len() == N) };
        let label_columns: [_; N] = std::array::from_fn(|index| self.column(R::SCHEMA.label_columns[index]));
        let mut groups: IndexMap<_, Vec<R>> = IndexMap::new();
        for (index, row) in self.read_rows()?.into_iter().enumerate() {
            let labels = label_columns.map(|column| Some(column?.get(index).as_text()?.to_owned()));
            groups.entry(labels).or_default().push(row);
        }
        Ok(groups)
    }

    fn select_columns(&self, schema: &TableSchema) -> Result<Vec<TableColumn<'_>>, TableError> {
        let select_column = |&(column, _): &(&'static str, ColumnType)| {
            self.column(column).ok_or(TableError::MissingColumn { table: schema.name, column })
        };
        schema.columns.iter().map(select_column).collect()
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.0.num_rows()
    }

    /// The columns and their names, in order.
    pub fn columns(&self) -> impl Iterator<Item = (&str, TableColumn<'_>)> {
        let names = self.0.schema_ref().fields().iter().map(|field| field.name().as_str());
        names.zip(self.0.columns()).filter_map(|(name, array)| Some((name, TableColumn::from_array(array)?)))
    }

    /// The column called `name`.
    pub fn column(&self, name: &str) -> Option<TableColumn<'_>> {
        TableColumn::from_array(self.0.column_by_name(name)?)
    }

    /// The cells at the index `row`, in column order.
    pub fn row(&self, row: usize) -> impl Iterator<Item = Cell<'_>> {
        self.0.columns().iter().filter_map(move |array| Some(TableColumn::from_array(array)?.get(row)))
    }
}

/// Builds a [`Table`] row by row.
pub struct TableBuilder {
    column_names: Vec<String>,
    columns: Vec<ColumnBuilder>,
}

enum ColumnBuilder {
    Text(StringBuilder),
    Int(Int64Builder),
    Float(Float64Builder),
    Bool(BooleanBuilder),
}

impl TableBuilder {
    /// An empty table. There must be at least one column.
    pub fn new<'a>(columns: impl IntoIterator<Item = (&'a str, ColumnType)>) -> Self {
        let mut builder = Self { column_names: Vec::new(), columns: Vec::new() };
        columns.into_iter().for_each(|(name, column_type)| builder.add_column(name, column_type));
        builder
    }

    fn add_column(&mut self, name: &str, column_type: ColumnType) {
        self.column_names.push(name.to_owned());
        self.columns.push(match column_type {
            ColumnType::Text => ColumnBuilder::Text(StringBuilder::new()),
            ColumnType::Int => ColumnBuilder::Int(Int64Builder::new()),
            ColumnType::Float => ColumnBuilder::Float(Float64Builder::new()),
            ColumnType::Bool => ColumnBuilder::Bool(BooleanBuilder::new()),
        });
    }

    /// Appends a row struct, preceded by `label_cells`.
    ///
    /// # Panics
    /// If the cells do not match the columns in number and type.
    pub fn push_row(&mut self, label_cells: &[Cell], row: &impl TableRow) {
        self.push_cells(label_cells, row.to_cells().as_ref());
    }

    /// Appends a row to a table whose columns are known only at run time. Panics like [`Self::push_row`].
    pub fn push<'a>(&mut self, cells: impl IntoIterator<Item = Cell<'a>>) {
        self.push_cells(&[], &cells.into_iter().collect::<Vec<_>>());
    }

    /// Appends every row of `table`, each preceded by `label_cells`. Panics like [`Self::push_row`].
    pub fn append(&mut self, label_cells: &[Cell], table: &Table) {
        let columns: Vec<TableColumn> = table.columns().map(|(_, column)| column).collect();
        let mut cells = Vec::with_capacity(columns.len());
        for row in 0..table.row_count() {
            cells.clear();
            cells.extend(columns.iter().map(|column| column.get(row)));
            self.push_cells(label_cells, &cells);
        }
    }

    fn push_cells(&mut self, label_cells: &[Cell], cells: &[Cell]) {
        assert_eq!(label_cells.len() + cells.len(), self.columns.len(), "cell count differs from column count");
        for (index, (column, &cell)) in self.columns.iter_mut().zip(label_cells.iter().chain(cells)).enumerate() {
            match (column, cell) {
                (ColumnBuilder::Text(builder), Cell::Text(text)) => builder.append_value(text),
                (ColumnBuilder::Int(builder), Cell::Int(value)) => builder.append_value(value),
                (ColumnBuilder::Float(builder), Cell::Float(value)) => builder.append_value(value),
                (ColumnBuilder::Bool(builder), Cell::Bool(value)) => builder.append_value(value),
                (ColumnBuilder::Text(builder), Cell::Empty) => builder.append_null(),
                (ColumnBuilder::Int(builder), Cell::Empty) => builder.append_null(),
                (ColumnBuilder::Float(builder), Cell::Empty) => builder.append_null(),
                (ColumnBuilder::Bool(builder), Cell::Empty) => builder.append_null(),
                _ => panic!("{cell:?} does not have the type of column `{}`", self.column_names[index]),
            }
        }
    }

    /// Builds the table.
    pub fn finish(self) -> Table {
        let columns = self.column_names.into_iter().zip(self.columns).map(|(name, column)| {
            let array: ArrayRef = match column {
                ColumnBuilder::Text(mut builder) => Arc::new(builder.finish()),
                ColumnBuilder::Int(mut builder) => Arc::new(builder.finish()),
                ColumnBuilder::Float(mut builder) => Arc::new(builder.finish()),
                ColumnBuilder::Bool(mut builder) => Arc::new(builder.finish()),
            };
            (name, array, true)
        });
        Table(RecordBatch::try_from_iter_with_nullable(columns).expect("all columns have the same length"))
    }
}
