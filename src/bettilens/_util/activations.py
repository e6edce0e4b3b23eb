"""The activation functions of torch, by the names that it gives them."""

# The nonlinearities of hidden layers. One can stand in for another.
HIDDEN = frozenset(
    """celu elu gelu hardshrink hardswish hardtanh leaky_relu mish prelu relu relu6 rrelu selu silu
    softplus softshrink softsign tanh tanhshrink threshold""".split()  # noqa: SIM905
)
# Elementwise too, but usually gates or probabilities.
GATES = frozenset({"sigmoid", "hardsigmoid", "log_sigmoid"})
# Arithmetic that some models use as an activation.
ARITHMETIC = frozenset({"abs", "clamp", "clamp_min", "clip", "cos", "sign", "sin"})
# These mix the units of a row.
ACROSS_UNITS = frozenset({"glu", "log_softmax", "softmax", "softmin"})

ACTIVATIONS = HIDDEN | GATES | ARITHMETIC | ACROSS_UNITS
