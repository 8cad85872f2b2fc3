from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Case:
    name: str
    model: str
    options: dict
    simulate: Callable  # (rng, n) -> DataFrame of about n rows, made without emcli
    oracle: Callable  # (parameters, frame) -> the fit's log-likelihood, inertia or bound, without emcli
    truth: dict  # any part of "parameters", in the standard order
    tolerance: float = 0.15  # on each true value: this much, and this share of it
    n: int = 4000  # rows that recover the truth
    shifted: tuple = ()  # columns whose offset changes nothing
    scaled: tuple = ()  # modelled columns whose unit changes only the density's unit
    renamed: tuple = ()  # columns whose categories may be renamed
    skip: dict = field(default_factory=dict)  # test name without "test_" -> why it has no meaning here
