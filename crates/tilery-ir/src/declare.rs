//! Generates everything about an operation from its one declaration.

/// An accessor and a setter for each field, then `build`.
macro_rules! declare_fields {
    ($op:ident [$position:expr]) => {
        impl OperationBuilder<'_, $op<'static>, { $position }> {
            /// The finished operation, with new values of these types as its results.
            pub fn build(self, results: &[Type]) -> Operation {
                self.finish(results)
            }
        }
    };
    // A field declared as `[T]` is lent as a slice, one declared as `&T` by reference, and any
    // other by value.
    ($op:ident [$position:expr] $field:ident: [$item:ty] $(, $($rest:tt)*)?) => {
        declare_fields!(@one $op [$position] $field, Vec<$item>, &'a [$item], |field| field);
        declare_fields!($op [$position + 1] $($($rest)*)?);
    };
    ($op:ident [$position:expr] $field:ident: &$ty:ty $(, $($rest:tt)*)?) => {
        declare_fields!(@one $op [$position] $field, $ty, &'a $ty, |field| field);
        declare_fields!($op [$position + 1] $($($rest)*)?);
    };
    ($op:ident [$position:expr] $field:ident: $ty:ty $(, $($rest:tt)*)?) => {
        declare_fields!(@one $op [$position] $field, $ty, $ty, |field| *field);
        declare_fields!($op [$position + 1] $($($rest)*)?);
    };
    (@one $op:ident [$position:expr] $field:ident, $stored:ty, $lent:ty, |$it:ident| $lend:expr) => {
        impl<'a> $op<'a> {
            pub fn $field(self) -> $lent {
                let $it = self.0.field::<$stored>($position);
                $lend
            }
        }

        impl<'m> OperationBuilder<'m, $op<'static>, { $position }> {
            pub fn $field(
                self,
                $field: impl Into<$stored>,
            ) -> OperationBuilder<'m, $op<'static>, { $position + 1 }> {
                self.fill($field.into())
            }
        }
    };
}

/// The typed view of one operation.
macro_rules! declare_operation {
    ($(#[$doc:meta])* $op:ident $kind:ident $name:literal { $($fields:tt)* }) => {
        #[doc = concat!("`", $name, "`.")]
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct $op<'a>(&'a Operation);

        impl<'a> $op<'a> {
            pub const fn name() -> &'static str {
                $name
            }

            pub fn builder(
                module: &mut Module,
                location: Location,
            ) -> OperationBuilder<'_, $op<'static>, 0> {
                OperationBuilder::new(module, OpKind::$kind, location)
            }

            pub fn as_operation(self) -> &'a Operation {
                self.0
            }
        }

        impl std::ops::Deref for $op<'_> {
            type Target = Operation;
            fn deref(&self) -> &Operation {
                self.0
            }
        }

        impl<'a> TryFrom<&'a Operation> for $op<'a> {
            /// The kind that was found instead.
            type Error = OpKind;
            fn try_from(operation: &'a Operation) -> Result<Self, OpKind> {
                if operation.kind == OpKind::$kind { Ok(Self(operation)) } else { Err(operation.kind) }
            }
        }

        impl<'a> From<$op<'a>> for &'a Operation {
            fn from(typed: $op<'a>) -> Self {
                typed.0
            }
        }

        declare_fields!($op [0] $($fields)*);
    };
}

/// Declares every dialect, each a list of `Kind Struct "name" Effect Form { fields }`.
macro_rules! declare_dialects {
    ($($dialect:ident $dialect_enum:ident {$(
        $(#[$doc:meta])*
        $kind:ident $op:ident $name:literal $effect:ident $form:ident { $($fields:tt)* }
    )*})*) => {
        /// Which operation an [`Operation`] is.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum OpKind { $($($kind,)*)* }

        impl OpKind {
            pub const ALL: &[Self] = &[$($(Self::$kind,)*)*];

            /// MLIR's name, such as `arith.addf`.
            pub fn name(self) -> &'static str {
                match self { $($(Self::$kind => $name,)*)* }
            }

            pub fn effect(self) -> Effect {
                match self { $($(Self::$kind => Effect::$effect,)*)* }
            }

            pub fn form(self) -> Form {
                match self { $($(Self::$kind => Form::$form,)*)* }
            }
        }

        /// An operation, sorted by dialect.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum DialectOperation<'a> { $($dialect($dialect_enum<'a>),)* }

        impl Operation {
            pub fn typed(&self) -> DialectOperation<'_> {
                match self.kind {
                    $($(OpKind::$kind => {
                        DialectOperation::$dialect($dialect_enum::$kind($op(self)))
                    })*)*
                }
            }
        }

        $(
            /// The operations of one dialect.
            #[derive(Clone, Copy, Debug, PartialEq, Eq)]
            pub enum $dialect_enum<'a> { $($kind($op<'a>),)* }

            $(declare_operation!($(#[$doc])* $op $kind $name { $($fields)* });)*
        )*
    };
}
