"""What a run's tokens cost."""


def charge(price: tuple[float, float], prompt_tokens: int, completion_tokens: int) -> float:
    """`price` is for a million prompt tokens and a million new ones, in any currency."""
    return (price[0] * prompt_tokens + price[1] * completion_tokens) / 1e6
