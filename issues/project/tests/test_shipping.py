from shop import shipping


def test_small_order_pays_the_fee():
    assert shipping.fee(1250) == 495


def test_large_order_ships_free():
    assert shipping.fee(8000) == 0
