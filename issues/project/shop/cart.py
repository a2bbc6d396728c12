def total(items):
    """The price in cents of (name, cents, quantity) items."""
    return sum(cents for _name, cents, _quantity in items)
