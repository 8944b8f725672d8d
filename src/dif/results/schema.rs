//! Row structs. A struct's definition determines the names, types and order of its table's columns.

use super::{Cell, ColumnType};

/// The name and columns of a result table.
///
/// A stage's cached table has only `columns`, because the names of spec entries are not part of a cache key. The
/// `label_columns` are prepended when a study's tables are assembled. In a table of simulation results, one column for
/// each condition follows `data`.
#[derive(Debug)]
pub struct TableSchema {
    /// The file name without its extension.
    pub name: &'static str,
    /// The text columns that identify the spec entries that produced a row.
    pub label_columns: &'static [&'static str],
    /// The fields of the row struct.
    pub columns: &'static [(&'static str, ColumnType)],
}

/// The row struct of a table.
pub trait TableRow {
    /// The table's schema.
    const SCHEMA: &'static TableSchema;

    /// The fields, in the order of the schema's `columns`.
    fn to_cells(&self) -> impl AsRef<[Cell<'_>]>;
}

/// A row struct that can be read back from its table.
pub trait FromCells: TableRow + Sized {
    /// The inverse of [`TableRow::to_cells`]. Returns `None` if a cell is not a valid value of its field.
    fn from_cells<'a>(cells: impl Iterator<Item = Cell<'a>>) -> Option<Self>;
}

/// The type of a field of a row struct.
pub trait ToCell {
    /// The type of the field's column.
    const COLUMN_TYPE: ColumnType;

    /// Converts the value to a cell of [`Self::COLUMN_TYPE`], or to a null.
    fn to_cell(&self) -> Cell<'_>;
}

/// A field type that can be read back from a cell.
pub trait FromCell: Sized {
    /// The inverse of [`ToCell::to_cell`]. Returns `None` if `cell` is not a valid value.
    fn from_cell(cell: Cell) -> Option<Self>;
}

macro_rules! impl_primitive_column {
    ($type:ty, $column_type:ident, |$value:ident| $to_cell:expr, $($pattern:pat => $from_cell:expr),*) => {
        impl ToCell for $type {
            const COLUMN_TYPE: ColumnType = ColumnType::$column_type;

            fn to_cell(&self) -> Cell<'_> {
                let $value = self;
                Cell::from($to_cell)
            }
        }

        impl FromCell for $type {
            #[inline]
            fn from_cell(cell: Cell) -> Option<Self> {
                match cell {
                    $($pattern => $from_cell,)*
                    _ => None,
                }
            }
        }
    };
}

impl_primitive_column!(String, Text, |text| text, Cell::Text(text) => Some(text.to_owned()));
impl_primitive_column!(usize, Int, |value| *value, Cell::Int(value) => value.try_into().ok());
impl_primitive_column!(i32, Int, |value| *value, Cell::Int(value) => value.try_into().ok());
impl_primitive_column!(bool, Bool, |value| *value, Cell::Bool(value) => Some(value));
impl_primitive_column!(f64, Float, |value| *value, Cell::Float(value) => Some(value), Cell::Empty => Some(f64::NAN));

impl<T: ToCell> ToCell for Option<T> {
    const COLUMN_TYPE: ColumnType = T::COLUMN_TYPE;

    fn to_cell(&self) -> Cell<'_> {
        self.as_ref().map_or(Cell::Empty, T::to_cell)
    }
}

impl<T: FromCell> FromCell for Option<T> {
    fn from_cell(cell: Cell) -> Option<Self> {
        if matches!(cell, Cell::Empty) { Some(None) } else { T::from_cell(cell).map(Some) }
    }
}

/// Stores a `Copy` type as the text that its `as_str` returns. With `$parse`, the type can also be read back.
macro_rules! impl_text_column {
    ($type:ty $(, $parse:expr)?) => {
        impl $crate::dif::results::ToCell for $type {
            const COLUMN_TYPE: $crate::dif::results::ColumnType = $crate::dif::results::ColumnType::Text;

            fn to_cell(&self) -> $crate::dif::results::Cell<'_> {
                $crate::dif::results::Cell::Text(self.as_str())
            }
        }

        $(impl $crate::dif::results::FromCell for $type {
            fn from_cell(cell: $crate::dif::results::Cell) -> Option<Self> {
                cell.as_text().and_then($parse)
            }
        })?
    };
}

/// Defines an enum of the values of a text column.
macro_rules! define_text_enum {
    ($(#[$attribute:meta])* $visibility:vis enum $name:ident {
        $($(#[$variant_attribute:meta])* $variant:ident = $text:literal,)*
    }) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        $visibility enum $name {
            $($(#[$variant_attribute])* $variant,)*
        }

        impl $name {
            /// The value in a table.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }

            /// The inverse of [`Self::as_str`].
            pub fn from_name(name: &str) -> Option<Self> {
                match name { $($text => Some(Self::$variant),)* _ => None }
            }
        }

        $crate::dif::results::impl_text_column!($name, Self::from_name);
    };
}

/// Defines row structs, each as `"table name" [label columns] struct Name { fields }`.
macro_rules! define_row {
    ($($(#[$attribute:meta])* $table:literal [$($label:ident),*] $visibility:vis struct $name:ident {
        $($(#[$field_attribute:meta])* $field_visibility:vis $field:ident: $type:ty),* $(,)?
    })*) => {$(
        $(#[$attribute])*
        #[derive(Clone, Debug)]
        $visibility struct $name {
            $($(#[$field_attribute])* $field_visibility $field: $type,)*
        }

        impl $crate::dif::results::TableRow for $name {
            const SCHEMA: &'static $crate::dif::results::TableSchema = &$crate::dif::results::TableSchema {
                name: $table,
                label_columns: &[$(stringify!($label)),*],
                columns: &[$((stringify!($field), <$type as $crate::dif::results::ToCell>::COLUMN_TYPE)),*],
            };

            fn to_cells(&self) -> impl AsRef<[$crate::dif::results::Cell<'_>]> {
                [$($crate::dif::results::ToCell::to_cell(&self.$field)),*]
            }
        }

        // `for<'b>` defers each bound to the call site, so that a write-only row may have fields without `FromCell`.
        impl $crate::dif::results::FromCells for $name where $(for<'b> $type: $crate::dif::results::FromCell,)* {
            #[inline]
            fn from_cells<'a>(mut cells: impl Iterator<Item = $crate::dif::results::Cell<'a>>) -> Option<Self> {
                Some(Self { $($field: $crate::dif::results::FromCell::from_cell(cells.next()?)?,)* })
            }
        }
    )*};
}

pub(crate) use {define_row, define_text_enum, impl_text_column};
