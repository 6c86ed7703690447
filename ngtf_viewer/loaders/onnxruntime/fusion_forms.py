"""The forms of attention, layer norm and GELU that `onnxruntime.transformers.optimizer` fuses.

They are those of version 1.32 for the model type "bert". Each group names its file in that package.
"""

from ngtf_viewer.loaders.onnxruntime.form_matcher import IT, Form, Number, Op, Part, Pattern, Same, Weight

Add, Mul = Op("Add", commutes=True), Op("Mul", commutes=True)
Cast, Div, Erf, Expand, MatMul, Pow = map(Op, ["Cast", "Div", "Erf", "Expand", "MatMul", "Pow"])
ReduceMean, Reshape, Softmax, Sqrt, Sub = map(Op, ["ReduceMean", "Reshape", "Softmax", "Sqrt", "Sub"])
Tanh, Transpose, Unsqueeze, Where = map(Op, ["Tanh", "Transpose", "Unsqueeze", "Where"])
X = Same("the block's input")


def _near(value: float) -> Number:
    return Number(value - 1e-3, value + 1e-3, f"{value:g}")


def _maybe_cast(form: Form) -> Form:
    return [form, Cast(form)]


# fusion_gelu.py
_HALF, _PLUS_ONE = _near(0.5), Add(IT, _near(1))
_HALF_FIRST = [_PLUS_ONE, Mul(IT, Mul(X, _HALF))]
_HALF_BETWEEN = [_PLUS_ONE, Mul(IT, _HALF), Mul(IT, X)]
_HALF_LAST = [_PLUS_ONE, Mul(IT, X), Mul(IT, _HALF)]
_DIVIDED = Erf(Div(X, _near(1.4142)))
GELU = [
    *(Pattern(_DIVIDED, after) for after in (_HALF_FIRST, _HALF_BETWEEN, _HALF_LAST)),
    Pattern(Erf(Mul(X, _near(0.7071))), _HALF_BETWEEN),
]

# fusion_fastgelu.py
_CUBIC, _SLOPE = _near(0.0447), _near(0.7978)
_WITH_POWER = Tanh(Mul(Add(X, Mul(Pow(X, _near(3)), _CUBIC)), _SLOPE))
TANH_GELU = [
    Pattern(_WITH_POWER, _HALF_FIRST),
    Pattern(_WITH_POWER, _HALF_BETWEEN),
    Pattern(Tanh(Mul(Mul(X, _SLOPE), Add(Mul(X, Mul(X, _CUBIC)), _near(1)))), _HALF_FIRST),
    Pattern(Tanh(Mul(Add(X, Mul(Mul(X, Mul(X, X)), _CUBIC)), _SLOPE)), _HALF_LAST),
]

# fusion_layernorm.py
_CENTRED = _maybe_cast(Sub(X, ReduceMean(X)))
_DEVIATION = Sqrt(Add(ReduceMean(Pow(_CENTRED, _near(2))), Number(1e-45, 1.0001e-4, "at most 0.0001")))
LAYER_NORM = [
    Pattern(_DEVIATION, [Div(_CENTRED, IT), *cast, Mul(IT, Weight(1)), Add(IT, Weight(1))])
    for cast in ([], [Cast])
]

# fusion_attention.py
_HEADS = Transpose(Reshape(Add(MatMul(X, Weight(2)), Weight(1))))
_QUERIES, _KEYS = "the queries", "the keys"
_PRODUCT = MatMul(Part(_QUERIES, [_HEADS, Div(_HEADS)]), Part(_KEYS, [_HEADS, Transpose(_HEADS)]))
_TWO_AXES = Unsqueeze(Unsqueeze)
_MASK = Part(
    "the mask",
    [
        Op("Mul")(Sub(None, _maybe_cast(_TWO_AXES))),
        Where(Sub(None, _maybe_cast(Expand(_TWO_AXES)))),
        Where(Expand(Op("And")(None, Reshape(Reshape(Op("Gather")(Op("Flatten"))))))),
        Where(Expand(Op("GreaterOrEqual")(Unsqueeze(Unsqueeze(Unsqueeze(Op("Range"))))))),
    ],
)
_BOTH_SCALED = MatMul(Part(_QUERIES, Op("Mul")(_HEADS, Sqrt)), Part(_KEYS, Op("Mul")(_HEADS, Sqrt)))
_CONTEXT = [MatMul(IT, Part("the values", _HEADS)), Transpose]
# An optimised model has the residual sum, and perhaps the bias, inside its layer norm.
_ENDINGS = [
    [Op("SkipLayerNormalization")],
    [Add, Op("SkipLayerNormalization")],
    [Add, Add, Op("LayerNormalization")],
    [Add, Add, ReduceMean],
]


def _attention(scores: Form) -> list[Pattern]:
    weights = Softmax(Part("the scores", scores))
    projections = [Reshape, MatMul], [Op("Einsum")]
    return [Pattern(weights, [*_CONTEXT, *each, *ending]) for each in projections for ending in _ENDINGS]


# The source also lists forms with a `Where` on the scores, but then refuses their masks.
ATTENTION = _attention([Add([Div(_PRODUCT), Op("Mul")(_PRODUCT)], _MASK), Div(_PRODUCT)])
# As early versions of PyTorch exported scaled_dot_product_attention.
SCALED_DOT_PRODUCT = _attention(Add(_BOTH_SCALED, _MASK))
