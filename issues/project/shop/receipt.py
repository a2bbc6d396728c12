from shop import cart, prices, shipping


def lines(items):
    total = cart.total(items)
    fee = shipping.fee(total)
    return [f"Total {prices.show(total + fee)}"]
