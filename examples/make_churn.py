"""Writes the README's made-up customers. Who leaves depends on steps, interactions and the season."""

from pathlib import Path

import numpy as np
import pandas as pd

ROWS, HELD_OUT = 3000, 600
random = np.random.default_rng(0)
plan = random.choice(["basic", "family", "business"], ROWS, p=[0.5, 0.3, 0.2])
joined = pd.Timestamp("2022-01-01") + pd.to_timedelta(random.integers(1095, size=ROWS), "D")
age, calls, hours = random.integers(18, 80, ROWS), random.poisson(1.6, ROWS), random.gamma(2, 14, ROWS)
bill = random.normal(50, 15, ROWS).clip(9) + 20 * (plan == "business")
reasons = (
    4.5 * ((plan == "basic") & (bill > 58))
    + 4.5 * ((plan == "business") & (bill < 60))
    + 4.0 * (calls >= 4)
    + 3.5 * ((age < 25) | (age > 72))
    + 2.0 * (joined.month >= 11)
    + 3.0 * (hours < 6)
)
customers = pd.DataFrame(
    {
        "customer": [f"C{number}" for number in 10_000 + random.permutation(ROWS)],
        "joined": joined,
        "plan": plan,
        "age": age,
        "bill": bill.round(2),
        "hours": np.where(random.random(ROWS) < 0.05, np.nan, hours.round(1)),
        "support calls": calls,
        "churned": np.where(reasons + random.logistic(size=ROWS) > 3.6, "yes", "no"),
    }
)
customers[:-HELD_OUT].to_csv(Path(__file__).with_name("churn.csv"), index=False)
customers[-HELD_OUT:].to_csv(Path(__file__).with_name("churn-test.csv"), index=False)
