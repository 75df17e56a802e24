import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import untruncate as ut

pytestmark = pytest.mark.filterwarnings("error::untruncate.UntruncateWarning")


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"age": rng.uniform(20, 60, 900), "region": rng.choice(list("abc"), 900)})
    rows["floor"], rows["w t"] = rng.uniform(0, 2, 900), rng.normal(size=900)
    rows["y"] = 0.05 * rows.age + (rows.region == "b") + rng.normal(size=900)
    return rows[rows.y > rows.floor].copy()


def test_a_formula_equals_its_dummies(table):
    reg = ut.regress("y ~ age + C(region)", table, lower="floor")
    X = np.column_stack([table.age, table.region == "b", table.region == "c"])
    arrays = ut.regress(table.y.to_numpy(), X, lower=table.floor.to_numpy())
    assert list(reg.params.index) == [
        "Intercept",
        "age",
        "C(region)[T.b]",
        "C(region)[T.c]",
        "sigma",
    ]
    np.testing.assert_allclose(reg.params, arrays.params, rtol=1e-10)
    full = ut.regress("y ~ 0 + C(region) + age", table, lower="floor")
    np.testing.assert_allclose(full.predict(table), reg.predict(table), rtol=1e-9)
    assert list(reg.table().columns) == ["coef", "std err", "z", "P>|z|", "[0.025", "0.975]"]


def test_missing_values_are_dropped_and_counted(table):
    table["region"] = pd.Categorical(table.region, list("abcz"))
    clean = ut.regress("y ~ center(age) + region", table.iloc[3:], lower="floor")
    table.iloc[0, 0] = table.iloc[1, 1] = table.iloc[2, 2] = np.nan
    reg = ut.regress("y ~ center(age) + region", table, lower="floor")
    np.testing.assert_allclose(reg.params, clean.params, rtol=1e-10)
    assert reg.n_missing == 3 and "3 rows with missing values" in reg.summary()
    assert np.isnan(reg.predict(table.iloc[:3])).tolist() == [True, True, False]
    with pytest.raises(ValueError, match="row 0"):
        ut.regress("y ~ age", table, lower=0, nan_policy="raise")
    assert (
        ut.regress(
            table.y, table[["age"]], lower=table.floor, nan_policy="omit", check=False
        ).n_missing
        == 2
    )


def test_predicts_the_population_and_the_survivors(table):
    reg = ut.regress("y ~ age + C(region)", table, lower="floor")
    new = pd.DataFrame({"age": [25, -900], "region": ["b", "a"], "floor": [2, 0]}, index=[7, 7])
    mean = reg.params.iloc[:3] @ np.array([[1, 1], [25, -900], [1, 0]])
    np.testing.assert_allclose(reg.predict(new), mean)
    for floor, options in ((new.floor, {}), (1.5, {"lower": 1.5})):
        expected = stats.truncnorm.mean((floor - mean) / reg.sigma, np.inf, mean, reg.sigma)
        np.testing.assert_allclose(
            reg.predict(new, among="survivors", **options), expected, rtol=1e-6
        )
    with pytest.raises(ValueError, match="categories"):
        reg.predict(new.assign(region="z"))


@pytest.mark.parametrize(
    "terms",
    [
        "1",
        "age * region + `w t`",
        "poly(age, 2) + C(region, contr.sum)",
        "0 + bs(age, df=4) + region",
    ],
)
def test_results_survive_json_and_pickle(table, terms):
    reg = ut.regress(f"y ~ {terms}", table, lower="floor", check=False)
    restored = ut.Regression.from_dict(json.loads(json.dumps(reg.to_dict(), allow_nan=False)))
    new = table[table.region == "c"].head(5)
    for twin in (restored, pickle.loads(pickle.dumps(reg))):
        assert twin.summary() == reg.summary()
        np.testing.assert_allclose(
            twin.predict(new, among="survivors"), reg.predict(new, among="survivors")
        )
    with pytest.raises(AttributeError):
        reg.strays = []


def test_renders_with_names_escaped(table):
    import matplotlib

    matplotlib.use("agg")
    reg = ut.regress(
        table.y, table[["age"]].set_axis(["<b>"], axis=1), lower=table.floor, check=False
    )
    assert "&lt;b&gt;" in reg._repr_html_() and "<b>" not in reg._repr_html_()
    assert len(reg.plot().axes[0].lines[0].get_xdata()) == len(table)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ height", "height"),
        ("age", "response ~ terms"),
        ("y ~ age +* 2", "formula"),
        ("region ~ age", "one numeric column"),
        ("y ~ age + I(2 * age)", r"'I\(2 \* age\)' is a combination of 'age'"),
        ("y ~ I(1 / (age > 30))", "infinite in row"),
        ("y ~ 0", "no terms"),
    ],
)
def test_bad_formulas_name_their_cause(table, formula, message):
    with pytest.raises(ValueError, match=message):
        ut.regress(formula, table, lower=0)
