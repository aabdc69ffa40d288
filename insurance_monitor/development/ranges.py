"""90% ranges for ultimates, widened until they hold on real triangles."""


from insurance_monitor.development.triangle import Floats

WIDENING = 1.3
Z_90 = 1.6448536269514722


def ultimate_range(
    latest: Floats, ultimate: Floats, error: Floats, widening: float = WIDENING
) -> tuple[Floats, Floats]:
    spread = Z_90 * widening * error
    return ultimate - spread, ultimate + spread
