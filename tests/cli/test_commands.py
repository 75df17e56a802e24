import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import untruncate as ut
from untruncate.cli import main

EXAMPLE = Path(__file__).parents[2] / "examples" / "admissions_simulated.csv"
FRAME = pd.read_csv(EXAMPLE).head(200).assign(test_score=lambda frame: 3 * frame.test_score)
CLEAN = FRAME.to_csv(index=False)
HEADER, *LINES = CLEAN.splitlines()


@pytest.fixture
def run(capsys):
    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        output = capsys.readouterr()
        assert status == 0 or output.out == ""
        return output.out if status == 0 else (status, output.err)

    return run


def test_fit_gives_the_librarys_answer(run, tmp_path):
    printed = run("fit", EXAMPLE, "--within", "halfspace", "--json", "--plot", tmp_path / "fit.png")
    fit = ut.fit(pd.read_csv(EXAMPLE), within="halfspace")
    np.testing.assert_allclose(json.loads(printed)["cov"], fit.cov)
    assert json.loads(printed)["survival_set"]["rule"] == str(fit.survival_set)
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")
    assert "corr[gpa, test_score]" in run("fit", EXAMPLE, "--columns", "gpa,test_score")


def grouped(separator, decimal):
    table = str.maketrans({",": separator, ".": decimal})
    return [[f"{value:,.5f}".translate(table) for value in row] for row in FRAME.to_numpy()]


SAVED_FORMS = {
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "grouped by dots": "\n".join(["sep=;", "test_score;gpa", *map(";".join, grouped(".", ","))]),
    "grouped by commas": "\n".join([HEADER, *(f'"{a}",{b}' for a, b in grouped(",", "."))]),
    "title and blank lines": "Admissions 2020,\n\n" + CLEAN.replace("\n", "\n\n,\n"),
    "trailing commas": CLEAN.replace("\n", ",,\n"),
    "units": "\n".join([HEADER, "(points),(grade)", *LINES]),
    "repeated header": "\n".join([HEADER, *LINES[:50], HEADER, *LINES[50:]]),
    "total and footnote": CLEAN + ",".join(map(str, FRAME.sum())) + "\n",
    "footnote": CLEAN + "\nSource: simulated\n",
    "index and labels": FRAME.assign(school="North").to_csv(),
    "missing values": "\n".join([HEADER, "n/a,3.1", *LINES, "1500,", "-,2"]),
}


@pytest.mark.parametrize("text", SAVED_FORMS.values(), ids=SAVED_FORMS)
def test_a_file_as_people_save_it_gives_the_clean_result(run, tmp_path, text):
    (tmp_path / "rows.csv").write_bytes(text.encode())
    result = json.loads(
        run("fit", tmp_path / "rows.csv", "--within", "none", "--no-check", "--json")
    )
    assert (result["names"], result["n_rows"]) == (list(FRAME), 200)
    np.testing.assert_allclose(result["mean"], FRAME.mean(), rtol=1e-9)


def test_excel_parquet_and_standard_input(run, tmp_path, monkeypatch):
    FRAME.to_excel(tmp_path / "rows.xlsx", index=False, startrow=2, startcol=1)
    FRAME.to_parquet(tmp_path / "rows.parquet")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    for file in (tmp_path / "rows.xlsx", tmp_path / "rows.parquet", "-"):
        np.testing.assert_allclose(
            json.loads(run("fit", file, "--within", "none", "--json"))["mean"], FRAME.mean()
        )


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("", [], "it is empty"),
        (CLEAN + "1500,3.O\n1500,3\n", [], "line 202, column 'gpa': '3.O' is not a number"),
        (CLEAN + "1500,inf\n", [], "line 202, column 'gpa' holds infinity"),
        (CLEAN + "1500,3,7\n", [], "line 202"),
        ("a;b\n1,234;2,345\n3,456;4,567\n", [], "--decimal"),
        ("height\n1,71\n1,83\n1,65\n1,7\n", [], "--decimal ,"),
        ("a,a\n1,2\n3,4\n", [], "more than one column is named 'a'"),
        (CLEAN.encode("utf-16"), [], "--encoding"),
        (b"PK\x03\x04broken", [], "not a workbook"),
        (CLEAN, ["-c", "age"], "no column 'age'"),
        (
            "\n" + CLEAN + "-5,3\n",
            ["--lower", "-1,-inf"],
            "(line 203). Check the rule, or pass --outside drop",
        ),
        (CLEAN, ["--within", "box", "--lower", "0"], "--within is for an unknown set"),
        (CLEAN, ["--plot", "missing/fit.png"], "no folder missing"),
    ],
)
def test_a_failure_names_its_cause_and_prints_nothing_else(run, tmp_path, content, flags, message):
    (tmp_path / "rows.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    status, error = run("fit", tmp_path / "rows.csv", *flags)
    assert status == 2
    assert message in error


def test_sample_then_fit_then_sample_again(run, tmp_path):
    rows, law = tmp_path / "rows.csv", ["--mean", "-1,2", "--cov", "2,1;1,3"]
    run(
        "sample", "-n", 500, *law, "--lower", "-1.5,none", "--names", "=a,b", "--rng", 4, "-o", rows
    )
    right = ut.Truncated(ut.Gaussian([-1, 2], [[2, 1], [1, 3]]), ut.Box([-1.5, None])).sample(
        500, rng=4
    )
    written = pd.read_csv(rows, dtype=str).map(float)
    assert np.array_equal(written, right)
    assert list(written) == ["'=a", "b"]
    assert "exists already" in run("sample", "-n", 5, "-o", rows)[1]
    (tmp_path / "fit.json").write_text(run("fit", rows, "--lower", "-1.5", "none", "--json"))
    assert (
        pd.read_csv(io.StringIO(run("sample", "-n", 300, "--fit", tmp_path / "fit.json")))
        .iloc[:, 0]
        .min()
        >= -1.5
    )
    assert run("sample", "-n", 5, "--lower", "1,1", "--normal", "-1,-1", "--offset", "0")[0] == 1


def test_detect_gives_the_librarys_answer(run):
    printed = json.loads(
        run("detect", EXAMPLE, "--mean", "500,3", "--cov", "10000,24;24,0.16", "--rng", 0, "--json")
    )
    test = ut.detect(
        pd.read_csv(EXAMPLE), background=ut.Gaussian([500, 3], [[1e4, 24], [24, 0.16]]), rng=0
    )
    assert (printed["pvalue"], printed["statistic"]) == pytest.approx((test.pvalue, test.statistic))
    assert "disagree" in run("detect", EXAMPLE, "-c", "gpa", "--background", "norm(3,0.4)")


def test_regress_matches_the_reference(run, data_dir, reference, tmp_path):
    right = reference["regression_ucla"]
    pd.read_csv(data_dir / "ucla_achievement.csv").query("in_ucla == 1").to_csv(
        tmp_path / "rows.csv", sep=";"
    )
    printed = json.loads(
        run("regress", tmp_path / "rows.csv", right["formula"], "--lower", 40, "--json")
    )
    for name in ("langscore", "sigma"):
        assert printed["params"][name] == pytest.approx(right["params"][name], rel=1e-5)


def test_one_label_spelled_two_ways(run, tmp_path):
    def regress(first):
        schools = [first] + ["Sud", "N\u00f6rd"] * 99 + ["Sud"]
        FRAME.assign(school=schools).to_csv(tmp_path / "rows.csv", index=False)
        return run("regress", tmp_path / "rows.csv", "gpa ~ school", "--within", "none")

    assert regress("No\u0308rd ") == regress("N\u00f6rd")
    assert "'sud' (line 2) and 'Sud' (line 3)" in regress("sud")[1]
