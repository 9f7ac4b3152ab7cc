"""Tables and calls for the tests of the command line."""

import io

import numpy as np
import pandas as pd


def houses():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "area": rng.uniform(900, 2500, 150).round(2),
            "town": rng.choice(["Åby", "None", "Le Mans, sud"], 150),
            "rate": rng.uniform(0, 1, 150).round(2),
        }
    )
    frame["price"] = (frame.area / 100 + 5 * (frame.town == "None") + rng.normal(size=150)).round(1)
    frame.loc[::20, "area"] = np.nan
    return frame


def fit_and_predict(command, *reading, data="data.csv", target="price"):
    """An exact model is quick on a small table, and any misread cell changes it."""
    command("fit", data, "--target", target, "--output", "model", "--model", "exact", *reading)
    return output(command("predict", "model", data, *reading))


def csv(frame, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n"} | options)


def output(printed):
    return pd.read_csv(io.StringIO(printed.out))
