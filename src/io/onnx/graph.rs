//! A builder for ONNX graphs.

use std::cell::{Cell, RefCell};

use ndarray::{ArrayView, ArrayView2, Dimension};

use super::message::Message;
use crate::data::tensor::Element;

/// The first operator set that compares strings, and the file version that goes with it.
const OPERATOR_SET: i64 = 19;
const FILE_VERSION: i64 = 9;

/// A tensor's element type, with its number in `onnx.proto`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Type {
    Float = 1,
    Integer = 7,
    Text = 8,
    Bool = 9,
    Double = 11,
}

/// A tensor in a graph. Its methods add the node that computes their result.
#[derive(Clone, Copy)]
pub(super) struct Node<'g> {
    pub graph: &'g Graph,
    pub kind: Type,
    id: usize,
}

pub(super) enum Attribute<'a> {
    Integer(&'a str, i64),
    Body(Message),
}

pub(super) struct Graph {
    /// The type that the terms are computed in.
    pub real: Type,
    message: RefCell<Message>,
    /// Starts the name of every tensor but the inputs and outputs.
    prefix: String,
    nodes: Cell<usize>,
    inputs: RefCell<Vec<String>>,
}

impl Graph {
    pub(super) fn new(real: Type, prefix: String) -> Self {
        Self { real, message: Default::default(), prefix, nodes: Cell::new(0), inputs: Default::default() }
    }

    /// A graph for the body of a loop.
    pub(super) fn inner(&self) -> Self {
        Self::new(self.real, format!("{}{}.", self.prefix, self.fresh(self.real).id))
    }

    fn fresh(&self, kind: Type) -> Node<'_> {
        Node { graph: self, kind, id: self.nodes.replace(self.nodes.get() + 1) }
    }

    fn append(&self, operator: &str, inputs: &[String], outputs: &[String], attributes: Vec<Attribute>) {
        let mut node = Message::default();
        inputs.iter().for_each(|input| _ = node.bytes(1, input));
        outputs.iter().for_each(|output| _ = node.bytes(2, output));
        node.bytes(4, operator);
        for attribute in attributes {
            match attribute {
                Attribute::Integer(name, value) => {
                    node.bytes(5, Message::default().bytes(1, name).integer(3, value).integer(20, 2))
                }
                Attribute::Body(body) => {
                    node.bytes(5, Message::default().bytes(1, "body").bytes(6, body).integer(20, 5))
                }
            };
        }
        self.message.borrow_mut().bytes(1, node);
    }

    /// The first result of an operator.
    pub(super) fn call(
        &self,
        operator: &str,
        kind: Type,
        inputs: &[Node],
        attributes: Vec<Attribute>,
    ) -> Node<'_> {
        let result = self.fresh(kind);
        let second = (operator == "TopK").then(|| self.fresh(Type::Integer).name());
        let outputs: Vec<String> = [result.name()].into_iter().chain(second).collect();
        self.append(operator, &inputs.iter().map(Node::name).collect::<Vec<_>>(), &outputs, attributes);
        result
    }

    /// Declares an input (field 11) or an output (12). A size of `None` is the caller's choice.
    fn declare(&self, field: u64, name: &str, kind: Type, shape: &[Option<usize>]) {
        let mut sizes = Message::default();
        for size in shape {
            let mut dimension = Message::default();
            size.iter().for_each(|&size| _ = dimension.integer(1, size as i64));
            sizes.bytes(1, dimension);
        }
        let mut tensor = Message::default();
        tensor.integer(1, kind as i64).bytes(2, sizes);
        let mut value = Message::default();
        self.message
            .borrow_mut()
            .bytes(field, value.bytes(1, name).bytes(2, Message::default().bytes(1, tensor)));
    }

    /// `name`, with underscores after it until it is not an input's.
    fn unused(&self, name: &str) -> String {
        let taken = |name: &String| name.is_empty() || self.inputs.borrow().contains(name);
        std::iter::successors(Some(name.to_owned()), |name| Some(format!("{name}_")))
            .find(|name| !taken(name))
            .unwrap_or_default()
    }

    /// An input. One of a loop's body needs no name.
    pub(super) fn input(&self, name: Option<&str>, kind: Type, shape: &[Option<usize>]) -> Node<'_> {
        let node = self.fresh(kind);
        let outer = name.map_or_else(|| node.name(), |name| self.unused(name));
        self.declare(11, &outer, kind, shape);
        if name.is_some() {
            self.append("Identity", std::slice::from_ref(&outer), &[node.name()], Vec::new());
        }
        self.inputs.borrow_mut().push(outer);
        node
    }

    pub(super) fn output(&self, name: Option<&str>, node: Node, shape: &[Option<usize>]) {
        let outer = name.map_or_else(|| self.fresh(node.kind).name(), |name| self.unused(name));
        self.declare(12, &outer, node.kind, shape);
        self.append("Identity", &[node.name()], &[outer], Vec::new());
    }

    fn constant(&self, kind: Type, shape: &[usize], data: impl FnOnce(&mut Message)) -> Node<'_> {
        let (node, mut tensor) = (self.fresh(kind), Message::default());
        shape.iter().for_each(|&size| _ = tensor.integer(1, size as i64));
        data(tensor.integer(2, kind as i64).bytes(8, node.name()));
        self.message.borrow_mut().bytes(5, tensor);
        node
    }

    /// A constant of any numeric type.
    pub(super) fn array<D: Dimension>(&self, kind: Type, values: ArrayView<f64, D>) -> Node<'_> {
        let bytes = match kind {
            Type::Float => f32::write(&values.iter().map(|&value| value as f32).collect::<Vec<_>>()),
            Type::Integer => i64::write(&values.iter().map(|&value| value as i64).collect::<Vec<_>>()),
            Type::Bool => values.iter().map(|&value| u8::from(value != 0.0)).collect(),
            _ => f64::write(&values.iter().copied().collect::<Vec<_>>()),
        };
        self.constant(kind, values.shape(), |tensor| _ = tensor.bytes(9, bytes))
    }

    pub(super) fn vector(&self, kind: Type, values: impl IntoIterator<Item = f64>) -> Node<'_> {
        self.array(kind, ndarray::Array1::from_iter(values).view())
    }

    pub(super) fn integers(&self, values: &[i64]) -> Node<'_> {
        self.constant(Type::Integer, &[values.len()], |tensor| _ = tensor.bytes(9, i64::write(values)))
    }

    pub(super) fn places(&self, places: impl IntoIterator<Item = usize>) -> Node<'_> {
        self.integers(&places.into_iter().map(|place| place as i64).collect::<Vec<_>>())
    }

    pub(super) fn texts(&self, texts: &[String]) -> Node<'_> {
        self.constant(Type::Text, &[texts.len()], |tensor| {
            texts.iter().for_each(|text| _ = tensor.bytes(6, text))
        })
    }

    /// Matrices side by side.
    pub(super) fn concat<'g>(&'g self, parts: &[Node<'g>]) -> Node<'g> {
        if let [only] = parts {
            *only
        } else {
            self.call("Concat", parts[0].kind, parts, vec![Attribute::Integer("axis", 1)])
        }
    }

    pub(super) fn into_message(self) -> Message {
        let mut graph = self.message.into_inner();
        graph.bytes(2, self.prefix);
        graph
    }

    pub(super) fn into_model(self) -> Vec<u8> {
        let mut model = Message::default();
        model
            .integer(1, FILE_VERSION)
            .bytes(2, "leansvm")
            .bytes(3, env!("CARGO_PKG_VERSION"))
            .bytes(7, self.into_message());
        model.bytes(8, Message::default().bytes(1, "").integer(2, OPERATOR_SET));
        model.0
    }
}

/// The second operand of an operator: a node, or a constant that takes the first operand's type.
pub(super) trait Operand<'g> {
    fn beside(self, first: Node<'g>) -> Node<'g>;
}

impl<'g> Operand<'g> for Node<'g> {
    fn beside(self, _: Node<'g>) -> Node<'g> {
        self
    }
}

impl<'g> Operand<'g> for f64 {
    fn beside(self, first: Node<'g>) -> Node<'g> {
        // A scalar would let a runtime fuse it into a product as a float.
        first.graph.vector(first.kind, [self])
    }
}

impl<'g> Operand<'g> for Vec<f64> {
    fn beside(self, first: Node<'g>) -> Node<'g> {
        first.graph.vector(first.kind, self)
    }
}

macro_rules! arithmetic {
    ($($operator:ident $method:ident,)*) => {$(
        impl<'g, T: Operand<'g>> std::ops::$operator<T> for Node<'g> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.with(stringify!($operator), other)
            }
        }
    )*};
}

arithmetic!(Add add, Sub sub, Mul mul, Div div,);

impl<'g> Node<'g> {
    fn name(&self) -> String {
        format!("{}{}", self.graph.prefix, self.id)
    }

    /// An operator of one operand, such as "Exp".
    pub(super) fn map(self, operator: &str) -> Self {
        self.graph.call(operator, self.kind, &[self], Vec::new())
    }

    /// An operator of two operands, such as "Max".
    pub(super) fn with(self, operator: &str, other: impl Operand<'g>) -> Self {
        self.graph.call(operator, self.kind, &[self, other.beside(self)], Vec::new())
    }

    /// A comparison, such as "Equal".
    pub(super) fn is(self, operator: &str, other: impl Operand<'g>) -> Self {
        Self { kind: Type::Bool, ..self.with(operator, other) }
    }

    /// Where a number is not NaN.
    pub(super) fn is_present(self) -> Self {
        self.is("Equal", self)
    }

    /// This value where `condition` holds, and `other` elsewhere.
    pub(super) fn or_unless(self, condition: Self, other: impl Operand<'g>) -> Self {
        self.graph.call("Where", self.kind, &[condition, self, other.beside(self)], Vec::new())
    }

    pub(super) fn cast(self, kind: Type) -> Self {
        if kind == self.kind {
            self
        } else {
            self.graph.call("Cast", kind, &[self], vec![Attribute::Integer("to", kind as i64)])
        }
    }

    pub(super) fn times(self, matrix: ArrayView2<f64>) -> Self {
        self.with("MatMul", self.graph.array(self.kind, matrix))
    }

    /// A reduction along each row, such as "ReduceSum", as a column.
    pub(super) fn reduce(self, operator: &str) -> Self {
        self.with(operator, self.graph.integers(&[1]))
    }

    pub(super) fn columns(self, places: impl IntoIterator<Item = usize>) -> Self {
        self.graph.call(
            "Gather",
            self.kind,
            &[self, self.graph.places(places)],
            vec![Attribute::Integer("axis", 1)],
        )
    }

    /// As many rows as this matrix has, of zeros.
    pub(super) fn zeros(self, columns: usize) -> Self {
        let rows = self.graph.call("Shape", Type::Integer, &[self], vec![Attribute::Integer("end", 1)]);
        let shape = self.graph.call(
            "Concat",
            Type::Integer,
            &[rows, self.graph.places([columns])],
            vec![Attribute::Integer("axis", 0)],
        );
        self.graph.vector(self.graph.real, [0.0]).with("Expand", shape)
    }

    /// The entries of a constant at these places.
    pub(super) fn at(self, places: Self) -> Self {
        self.with("Gather", places)
    }

    /// A column as a vector.
    pub(super) fn flat(self) -> Self {
        self.with("Squeeze", self.graph.integers(&[1]))
    }
}
