//! Affine maps.

use super::expr::{AffineExpr, AffineKind};
use super::unique::{Unique, Uniquer};

#[derive(PartialEq, Eq, Hash)]
struct Storage {
    dims: usize,
    symbols: usize,
    results: Vec<AffineExpr>,
}

/// A uniqued map such as `(d0, d1)[s0] -> (d0 + s0, d1)`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct AffineMap(Unique<Storage>);

static MAPS: Uniquer<Storage> = Uniquer::new();

impl AffineMap {
    /// # Panics
    /// If a result names a dimension or symbol that the map does not have.
    pub fn new(dims: usize, symbols: usize, results: &[AffineExpr]) -> Self {
        for result in results {
            let fits = result.facts().dims <= dims && result.facts().symbols <= symbols;
            assert!(fits, "{result} needs more than {dims} dimensions and {symbols} symbols");
        }
        Self(MAPS.get(Storage { dims, symbols, results: results.to_vec() }))
    }

    /// `() -> (value)`.
    pub fn constant(value: i64) -> Self {
        Self::new(0, 0, &[value.into()])
    }

    pub fn identity(dims: usize) -> Self {
        Self::minor_identity(dims, dims)
    }

    /// The map that keeps the last `results` of `dims` dimensions, or all if there are fewer.
    pub fn minor_identity(dims: usize, results: usize) -> Self {
        Self::picking(dims, dims.saturating_sub(results)..dims)
    }

    /// The map whose result `k` is dimension `order[k]`, if `order` is a permutation.
    pub fn permutation(order: &[usize]) -> Option<Self> {
        let is_inside = order.iter().all(|&dim| dim < order.len());
        let map = is_inside.then(|| Self::picking(order.len(), order.iter().copied()));
        map.filter(|map| map.is_permutation())
    }

    fn picking(dims: usize, picks: impl Iterator<Item = usize>) -> Self {
        Self::new(dims, 0, &picks.map(AffineExpr::dim).collect::<Vec<_>>())
    }

    /// The map that picks `axis` out of `dims` dimensions.
    pub fn projection(dims: usize, axis: usize) -> Self {
        Self::new(dims, 0, &[AffineExpr::dim(axis)])
    }

    /// The inverse of [`Self::projection`].
    pub fn projected_axis(self) -> Option<usize> {
        let &[only] = self.results() else { return None };
        only.as_dim()
    }

    pub fn dims(self) -> usize {
        self.0.0.dims
    }

    pub fn symbols(self) -> usize {
        self.0.0.symbols
    }

    /// The number of dimensions and symbols.
    pub fn inputs(self) -> usize {
        self.dims() + self.symbols()
    }

    pub fn results(self) -> &'static [AffineExpr] {
        &self.0.0.results
    }

    /// The results for `arguments`, which are the dimensions and then the symbols.
    pub fn evaluate(self, arguments: &[i64]) -> Option<Vec<i64>> {
        let (dims, symbols) = arguments.split_at_checked(self.dims())?;
        self.results().iter().map(|result| result.evaluate(dims, symbols)).collect()
    }

    /// Whether the results are the dimensions, in order.
    pub fn is_identity(self) -> bool {
        self.results().len() == self.dims() && self.is_minor_identity()
    }

    /// Whether the results are the last dimensions, in order.
    pub fn is_minor_identity(self) -> bool {
        let Some(first) = self.dims().checked_sub(self.results().len()) else { return false };
        self.results().iter().zip(first..).all(|(result, dim)| result.as_dim() == Some(dim))
    }

    pub fn is_permutation(self) -> bool {
        self.results().len() == self.dims() && self.is_projected_permutation(false)
    }

    /// Whether it has no symbols, and its results are different dimensions, or zeros if those are
    /// allowed.
    pub fn is_projected_permutation(self, allow_zeros: bool) -> bool {
        let mut is_seen = vec![false; self.dims()];
        let mut is_new = |result: &AffineExpr| match result.as_dim() {
            Some(dim) => !std::mem::replace(&mut is_seen[dim], true),
            None => allow_zeros && result.as_constant() == Some(0),
        };
        self.symbols() == 0
            && self.results().len() <= self.dims()
            && self.results().iter().all(&mut is_new)
    }

    /// The map back to the dimensions, each taken from the first result that is just that one.
    ///
    /// ```
    /// use tilery_ir::AffineMap;
    /// let rotate: AffineMap = "(i, j, k) -> (j, k, i)".parse()?;
    /// assert!(rotate.inverse_permutation().unwrap().compose(rotate).is_identity());
    /// # Ok::<(), tilery_ir::AffineSyntaxError>(())
    /// ```
    pub fn inverse_permutation(self) -> Option<Self> {
        let source = |dim| self.results().iter().position(|result| result.as_dim() == Some(dim));
        let sources: Vec<_> = (0..self.dims()).map(source).collect::<Option<_>>()?;
        Some(Self::picking(self.results().len(), sources.into_iter()))
    }

    /// This map of the results of `inner`. The symbols are this map's and then those of `inner`.
    ///
    /// # Panics
    /// If `inner` does not give one result for each dimension.
    pub fn compose(self, inner: Self) -> Self {
        assert_eq!(self.dims(), inner.results().len(), "{self} cannot follow {inner}");
        let moved = inner.results().iter().map(|result| result.shift_symbols(0, self.symbols()));
        let symbols = self.symbols() + inner.symbols();
        self.replace_dims_and_symbols(&moved.collect::<Vec<_>>(), &[], inner.dims(), symbols)
    }

    /// See [`AffineExpr::replace_dims_and_symbols`]. The counts are those of the new map.
    pub fn replace_dims_and_symbols(
        self,
        dims: &[AffineExpr],
        symbols: &[AffineExpr],
        dim_count: usize,
        symbol_count: usize,
    ) -> Self {
        let replace = |result: AffineExpr| result.replace_dims_and_symbols(dims, symbols);
        self.with_each(dim_count, symbol_count, replace)
    }

    /// Makes room for `shift` new dimensions before dimension `first`.
    pub fn shift_dims(self, first: usize, shift: usize) -> Self {
        self.with_each(self.dims() + shift, self.symbols(), |it| it.shift_dims(first, shift))
    }

    /// Makes room for `shift` new symbols before symbol `first`.
    pub fn shift_symbols(self, first: usize, shift: usize) -> Self {
        self.with_each(self.dims(), self.symbols() + shift, |it| it.shift_symbols(first, shift))
    }

    /// Puts in the arguments that are known, which are the dimensions and then the symbols. The
    /// map keeps its inputs.
    pub fn fold(self, arguments: &[Option<i64>]) -> Self {
        let known = |position: usize| arguments.get(position).copied().flatten();
        let mut value = |expr: AffineExpr| match expr.kind() {
            AffineKind::Dim(position) => known(position).map(AffineExpr::constant),
            AffineKind::Symbol(position) => known(self.dims() + position).map(AffineExpr::constant),
            _ => None,
        };
        self.with_each(self.dims(), self.symbols(), |result| result.rewrite(&mut value))
    }

    /// The results, if all are constants.
    pub fn as_constants(self) -> Option<Vec<i64>> {
        self.results().iter().map(|result| result.as_constant()).collect()
    }

    /// See [`AffineExpr::simplify`].
    pub fn simplify(self) -> Self {
        self.with_each(self.dims(), self.symbols(), AffineExpr::simplify)
    }

    /// For each dimension and then each symbol, whether a result names it.
    pub fn used_inputs(self) -> Vec<bool> {
        let mut is_used = vec![false; self.inputs()];
        for result in self.results() {
            result.walk(&mut |expr| match expr.kind() {
                AffineKind::Dim(position) => is_used[position] = true,
                AffineKind::Symbol(position) => is_used[self.dims() + position] = true,
                _ => {}
            });
        }
        is_used
    }

    /// Drops the dimensions that no result names, and renumbers the rest.
    pub fn compress_unused_dims(self) -> Self {
        let (dims, count) = renumbered(&self.used_inputs()[..self.dims()], AffineExpr::dim);
        self.replace_dims_and_symbols(&dims, &[], count, self.symbols())
    }

    /// Drops the symbols that no result names, and renumbers the rest.
    pub fn compress_unused_symbols(self) -> Self {
        let (symbols, count) = renumbered(&self.used_inputs()[self.dims()..], AffineExpr::symbol);
        self.replace_dims_and_symbols(&[], &symbols, self.dims(), count)
    }

    fn with_each(
        self,
        dims: usize,
        symbols: usize,
        change: impl FnMut(AffineExpr) -> AffineExpr,
    ) -> Self {
        Self::new(dims, symbols, &self.results().iter().copied().map(change).collect::<Vec<_>>())
    }
}

/// The new name of each input, and how many are kept.
fn renumbered(is_kept: &[bool], name: fn(usize) -> AffineExpr) -> (Vec<AffineExpr>, usize) {
    let (mut names, mut count) = (Vec::new(), 0);
    for &is_kept in is_kept {
        names.push(name(count));
        count += usize::from(is_kept);
    }
    (names, count)
}
