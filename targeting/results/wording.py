"""A result in words."""

from targeting.results.records import Result, Uplift

_FAR_SHORT = 0.5  # of what was forecast
_BY_CHANCE = 1e-3


def describe_result(result: Result, currency: str = "") -> str:
    """What happened, and with a hold-out what the campaign added."""
    expected = "" if result.expected is None else f", where {result.expected:,.0f} were expected"
    worth = f", for {money(result.value, currency)}" if result.value else ""
    happened = f"{_converted(result)}{worth}{expected}."
    if result.held_out is None:
        return happened
    if result.uplift is None:
        return f"{happened} It is too early to tell what the campaign added: one of the arms has no users."
    return f"{happened} {_added(result, result.uplift, currency)}"


def shortfall(result: Result) -> str | None:
    """A warning if under half as many converted as the model's figures promised, beyond chance."""
    if _is_far_short(result.converters, result.expected):
        return f"{_converted(result)}, where {result.expected:,.0f} were expected"
    if result.lift and result.expected_lift:
        promised = result.converters / result.lift * result.expected_lift
        if _is_far_short(result.converters, promised):
            return f"the lift was {result.lift:.1f}, where {result.expected_lift:.1f} was expected"
    return None


def money(amount: float, currency: str) -> str:
    """
    >>> money(1234.5, "USD"), money(-3.456, "")
    ('1,234 USD', '-3.46')
    """
    return f"{amount:,.{_digits(amount)}f} {currency}".strip()


def _digits(amount: float) -> int:
    return 0 if abs(amount) >= 100 else 2


def _converted(result: Result) -> str:
    return f"{result.converters:,} of {result.users:,} users converted"


def _is_far_short(converters: int, promised: float | None) -> bool:
    from scipy.special import pdtr

    return bool(promised and converters < _FAR_SHORT * promised and pdtr(converters, promised) < _BY_CHANCE)


def _added(result: Result, uplift: Uplift, currency: str) -> str:
    low, high = 100 * uplift.uplift_low, 100 * uplift.uplift_high
    held_out = f"Of the {result.held_out:,} held out, {result.held_out_converters:,} did."
    points = f"{100 * uplift.uplift:+.1f} points (95%: {low:+.1f} to {high:+.1f})"
    if low <= 0 <= high:
        needed = uplift.users_needed
        wait = f" It would take about {round(needed, 2 - len(str(needed))):,} users in all." if needed else ""
        return f"{held_out} It is too early to tell what the campaign added: {points}.{wait}"
    count = f"{abs(uplift.extra_conversions):,.0f}"
    effect = f"The campaign {'added' if low > 0 else 'lost'} about {count} conversions: {points}."
    if not (result.value or result.held_out_value):
        return f"{held_out} {effect}"
    digits = _digits(uplift.extra_value_high - uplift.extra_value_low)
    span = f"95%: {uplift.extra_value_low:,.{digits}f} to {uplift.extra_value_high:,.{digits}f}"
    return f"{held_out} {effect} In value, that is about {money(uplift.extra_value, currency)} ({span})."
