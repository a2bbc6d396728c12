# The sample backlog. `autofix demo` runs it on a copy of project/.
- id: ISS-0026
  title: The cart total ignores quantities
  type: TOOLING
  severity: P0-critical
  status: open
  affects:
    - file: shop/cart.py
  fix_plan: ISS-0026/plan.md

- id: ISS-0028
  title: Prices under ten cents lose a zero
  type: UX
  severity: P1-high
  status: open
  affects:
    - file: shop/prices.py
  fix_plan: ISS-0028/plan.md

- id: ISS-0031
  title: An order of exactly 50.00 pays for shipping
  type: FLOW
  severity: P1-high
  status: open
  affects:
    - file: shop/shipping.py
  fix_plan: ISS-0031/plan.md    # Wrong on purpose: validation refuses it.

- id: ISS-0033
  title: The receipt does not say what shipping cost
  type: UX
  severity: P2-medium
  status: open
  affects:                      # One imports the other, so this is a draft.
    - file: shop/receipt.py
    - file: shop/shipping.py
  fix_plan: ISS-0033/plan.md

- id: ISS-0035
  title: Refunds are promised before the order is looked up
  type: KNOWLEDGE
  severity: P2-medium
  status: open
  affects:
    - skill: refunds
      file: skills/refunds/SKILL.md
  fix_plan: ISS-0035/plan.md
  found_in:
    - case: CASE-0207

- id: ISS-0036
  title: Checkout is slow on Mondays
  type: FLOW
  severity: P2-medium
  status: open
  affects:
    - file: shop/cart.py
  fix_plan: Investigate where the time goes.

- id: ISS-0037
  title: Support gift cards
  type: UX
  severity: P3-low
  status: open
  affects:
    - file: shop/cart.py
  fix_plan: TBD
