"""Frames with factors. A problem holds their dummies, and its layout their widths."""

from pathlib import Path

import numpy as np
import scipy.sparse

LAYOUT = "factors"
POLICY_FACTORS = {
    "coverage": 3,
    "ageph": 78,
    "sex": 2,
    "bm": 23,
    "agec": 49,
    "fuel": 2,
    "use": 2,
    "fleet": 2,
    "postcode": 583,
}


def dummies(codes, numbers):
    """Return the CSC matrix and the layout of some factors, and then some numbers."""
    n, blocks = len(numbers), []
    for each in codes:
        each = np.unique(each, return_inverse=True)[1].astype(np.int32)
        rows = np.arange(n, dtype=np.int32)
        blocks.append(scipy.sparse.csc_array((np.ones(n), (rows, each))))
    X = scipy.sparse.hstack([*blocks, scipy.sparse.csc_array(numbers)], "csc")
    return X, " ".join([LAYOUT, *(str(block.shape[1]) for block in blocks)])


def frame_of(X, layout):
    """Return the frame that `dummies` stand for."""
    import pandas as pd

    columns, start = {}, 0
    for width in map(int, layout.split()[1:]):
        codes = (X[:, start : start + width] @ np.arange(width)).astype(int)
        columns[f"factor{start}"] = pd.Categorical.from_codes(codes, range(width))
        start += width
    numbers = pd.DataFrame(X[:, start:].toarray()).add_prefix("x")
    return pd.DataFrame(columns).join(numbers)


def skewed_codes(rng, n, levels):
    odds = rng.lognormal(size=levels)
    return rng.choice(levels, n, p=odds / odds.sum())


def policies(rng, n=163_212):
    """Draw motor policies shaped like those of beMTPL97."""
    table = {name: skewed_codes(rng, n, k) for name, k in POLICY_FACTORS.items()}
    eta = sum(
        rng.normal(0, 0.15, POLICY_FACTORS[name])[codes]
        for name, codes in table.items()
    )
    table |= {"power": rng.gamma(9, 6, n), "expo": rng.uniform(0.1, 3, n).clip(max=1)}
    table["nclaims"] = rng.poisson(0.13 * table["expo"] * np.exp(eta))
    return table | {"amount": rng.gamma(0.5 * table["nclaims"], 3000)}


def read_table(name, data, **options):
    """Return a gzipped CSV file of the folder `data`, or None."""
    import pandas as pd

    file = Path(data or "", f"{name}.csv.gz")
    return pd.read_csv(file, **options) if data and file.exists() else None


def belgian(amounts, rng, data):
    """Return X, its layout, claims or thousands per year, and the years."""
    if (table := read_table("beMTPL97", data)) is None:
        table = policies(rng)
    y = table["amount"] / 1000 if amounts else table["nclaims"]
    codes, years = [table[name] for name in POLICY_FACTORS], np.asarray(table["expo"])
    return *dummies(codes, np.asarray(table["power"], float)[:, None]), y / years, years


def french(rng, data):
    """Do the same for the claims of freMTPL2, unless it is missing."""
    if (table := read_table("freMTPL2freq", data)) is None:
        return None
    names = "VehPower", "VehAge", "DrivAge", "VehBrand", "VehGas", "Area", "Region"
    numbers = np.column_stack([table.BonusMalus, np.log(table.Density)])
    years = table.Exposure.to_numpy()
    return (
        *dummies([table[name] for name in names], numbers),
        table.ClaimNb / years,
        years,
    )


def communes(rng, data):
    """Do the same for pg17, with its 17,794 communes and 1,023 car models."""
    table = read_table("pg17trainpol", data, dtype={"pol_insee_code": str})
    if table is None:
        return None
    keys = ["id_client", "id_vehicle"]
    claims = read_table("pg17trainclaim", data).groupby(keys).claim_nb.sum()
    names = "pol_coverage", "pol_usage", "pol_insee_code", "vh_fuel", "vh_model"
    codes = [table[name].factorize()[0] for name in names]
    numbers = table[["pol_bonus", "drv_age1", "vh_din"]].to_numpy(float)
    return *dummies(codes, numbers), table.join(claims, keys).claim_nb.fillna(0), None
