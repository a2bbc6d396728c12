from shop import prices


def test_price_has_a_decimal_point():
    assert prices.show(1250) == "12.50"
