//! Generates everything about an operation from its one declaration.

/// The type in which a field is kept.
macro_rules! stored {
    ([$item:ty]) => { Vec<$item> };
    ($($ty:tt)*) => { $($ty)* };
}

/// The type in which a field is handed out: a slice, a reference or a copy.
macro_rules! lent {
    ($life:lifetime [$item:ty]) => { &$life [$item] };
    ($life:lifetime String) => { &$life String };
    ($life:lifetime Region) => { &$life Region };
    ($life:lifetime Literal) => { &$life Literal };
    ($life:lifetime Option<String>) => { Option<&$life String> };
    ($life:lifetime Option<Literal>) => { Option<&$life Literal> };
    ($life:lifetime $($ty:tt)*) => { $($ty)* };
}

macro_rules! first {
    ($first:tt $($rest:tt)*) => {
        $first
    };
}

macro_rules! once_for {
    ($field:ident $ty:ty) => {
        $ty
    };
}

/// A setter for each required field, which turns its place in the builder's state to `Set`.
macro_rules! declare_setters {
    ($op:ident [$($before:ident)*]) => {};
    ($op:ident [$($before:ident)*] $field:ident ($ty:ty) $($after:ident ($later:ty))*) => {
        #[allow(non_camel_case_types)]
        impl<'m, $($before,)* $($after,)*>
            OperationBuilder<'m, $op<'static>, ($($before,)* Unset, $($after,)*)>
        {
            pub fn $field(
                self,
                value: impl Into<$ty>,
            ) -> OperationBuilder<'m, $op<'static>, ($($before,)* Set, $($after,)*)> {
                self.fill(Position::$field as usize, value.into().into_field())
            }
        }
        declare_setters!($op [$($before)* $field] $($after ($later))*);
    };
}

/// The accessors and the builder of one operation.
macro_rules! declare_fields {
    ($op:ident $kind:ident
        {$($field:ident ($($ty:tt)*))*} {$($extra:ident ($($extra_ty:tt)*))*}
    ) => { const _: () = {
        #[allow(non_camel_case_types, dead_code)]
        enum Position { $($field,)* $($extra,)* }

        impl<'a> $op<'a> {
            /// Takes the fields in any order, and has a `build` once it has the required ones.
            pub fn builder(
                context: &mut Module,
                location: Location,
            ) -> OperationBuilder<'_, $op<'static>, ($(once_for!($field Unset),)*)> {
                OperationBuilder::new(context, OpKind::$kind, location)
            }

            $(#[inline] pub fn $field(self) -> lent!('a $($ty)*) {
                self.0.field(Position::$field as usize)
            })*
            $(#[inline] pub fn $extra(self) -> lent!('a $($extra_ty)*) {
                self.0.field(Position::$extra as usize)
            })*
        }

        impl $op<'_, Operation> {
            $(#[inline] pub fn $field(&self) -> lent!('_ $($ty)*) {
                self.0.field(Position::$field as usize)
            })*
            $(#[inline] pub fn $extra(&self) -> lent!('_ $($extra_ty)*) {
                self.0.field(Position::$extra as usize)
            })*
        }

        declare_setters!($op [] $($field (stored!($($ty)*)))*);

        impl<State> OperationBuilder<'_, $op<'static>, State> {
            $(pub fn $extra(self, value: impl Into<stored!($($extra_ty)*)>) -> Self {
                self.fill(Position::$extra as usize, value.into().into_field())
            })*
        }

        impl OperationBuilder<'_, $op<'static>, ($(once_for!($field Set),)*)> {
            /// The finished operation, with new values of these types as its results.
            #[inline]
            pub fn build(self, results: &[Type]) -> $op<'static, Operation> {
                $op(self.finish(results), PhantomData)
            }
        }
    }; };
}

/// The struct of one operation, and its conversions.
macro_rules! declare_operation {
    ($(#[$doc:meta])* $op:ident $kind:ident $name:literal) => {
        #[doc = concat!("`", $name, "`.")]
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct $op<'a, Held = &'a Operation>(Held, PhantomData<&'a ()>);

        impl<'a> $op<'a> {
            pub const fn name() -> &'static str {
                $name
            }

            #[inline]
            pub fn as_operation(self) -> &'a Operation {
                self.0
            }
        }

        impl $op<'_, Operation> {
            #[inline]
            pub fn as_operation(&self) -> &Operation {
                &self.0
            }
        }

        impl<Held: Borrow<Operation>> Deref for $op<'_, Held> {
            type Target = Operation;
            fn deref(&self) -> &Operation {
                self.0.borrow()
            }
        }

        declare_operation!(@convert $op $kind &'a Operation);
        declare_operation!(@convert $op $kind Operation);
    };
    (@convert $op:ident $kind:ident $held:ty) => {
        impl<'a> TryFrom<$held> for $op<'a, $held> {
            type Error = WrongOperation;
            #[inline]
            fn try_from(operation: $held) -> Result<Self, WrongOperation> {
                operation.expect_kind(OpKind::$kind).map(|()| Self(operation, PhantomData))
            }
        }

        impl<'a> From<$op<'a, $held>> for $held {
            #[inline]
            fn from(typed: $op<'a, $held>) -> Self {
                typed.0
            }
        }
    };
}

/// Declares every dialect, each a list of
/// `Kind Struct "name" Effect Form format { required fields } + { optional fields }`.
///
/// The format is described in `format`. Operands and regions are in MLIR's order, and
/// `as "name"` gives the name of a field's attribute where MLIR's differs.
macro_rules! declare_dialects {
    ($($dialect:ident $dialect_enum:ident {$(
        $(#[$doc:meta])*
        $kind:ident $op:ident $name:literal $effect:ident $form:ident $format:tt
        {$($field:ident: $ty:tt $(<$inner:ident>)? $(as $attribute:literal)?),*}
        $(+ {$($extra:ident: $extra_ty:tt $(<$extra_inner:ident>)? $(as $extra_as:literal)?),*})?
    )*})*) => {
        /// Which operation an [`Operation`] is.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum OpKind { $($($kind,)*)* }

        impl OpKind {
            pub const ALL: &[Self] = &[$($(Self::$kind,)*)*];
        }

        static DECLARATIONS: &[Declaration] = &[$($(Declaration {
            name: $name,
            effect: Effect::$effect,
            form: Form::$form,
            format: $format,
            slots: &[
                $(Slot::new::<stored!($ty $(<$inner>)?)>(
                    stringify!($field), first!($($attribute)? (stringify!($field))), true,
                ),)*
                $($(Slot::new::<stored!($extra_ty $(<$extra_inner>)?)>(
                    stringify!($extra), first!($($extra_as)? (stringify!($extra))), false,
                ),)*)?
            ],
        },)*)*];

        /// An operation, sorted by dialect.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum DialectOperation<'a> { $($dialect($dialect_enum<'a>),)* }

        impl Operation {
            pub fn typed(&self) -> DialectOperation<'_> {
                match self.kind {
                    $($(OpKind::$kind => {
                        DialectOperation::$dialect($dialect_enum::$kind($op(self, PhantomData)))
                    })*)*
                }
            }
        }

        $(
            /// The operations of one dialect.
            #[derive(Clone, Copy, Debug, PartialEq, Eq)]
            pub enum $dialect_enum<'a> { $($kind($op<'a>),)* }

            impl<'a> $dialect_enum<'a> {
                pub fn as_operation(self) -> &'a Operation {
                    match self { $(Self::$kind(typed) => typed.0,)* }
                }
            }

            impl<'a> TryFrom<&'a Operation> for $dialect_enum<'a> {
                /// The operation, which is of another dialect.
                type Error = &'a Operation;
                fn try_from(operation: &'a Operation) -> Result<Self, &'a Operation> {
                    match operation.typed() {
                        DialectOperation::$dialect(typed) => Ok(typed),
                        _ => Err(operation),
                    }
                }
            }

            $(
                impl<'a> From<$op<'a>> for $dialect_enum<'a> {
                    #[inline]
                    fn from(typed: $op<'a>) -> Self {
                        Self::$kind(typed)
                    }
                }

                declare_operation!($(#[$doc])* $op $kind $name);
                declare_fields!(
                    $op $kind
                    {$($field ($ty $(<$inner>)?))*}
                    {$($($extra ($extra_ty $(<$extra_inner>)?))*)?}
                );
            )*
        )*
    };
}
