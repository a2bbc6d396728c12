from shop import cart


def test_total_adds_the_items():
    assert cart.total([("tea", 350, 1), ("cup", 900, 1)]) == 1250
