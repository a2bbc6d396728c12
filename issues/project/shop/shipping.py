FEE = 495
FREE_FROM = 5000


def fee(total):
    return 0 if total > FREE_FROM else FEE
