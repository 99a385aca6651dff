from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import bayes_contour as bc


def read_clusters(folder):
    return pd.read_csv(f"{folder}/clusters.csv", dtype={"ID": str, "id": str})


def test_a_table_is_clustered_on_its_measurements(command, measurements):
    measurements.to_csv("t.csv", index=False)
    result = command("copula t.csv -o out")
    clusters = read_clusters("out")
    assert list(clusters) == ["row", "ID", "cluster", "probability_0", "probability_1"]
    assert list(clusters.ID) == list(measurements.ID)
    assert adjusted_rand_score(measurements["class"], clusters.cluster) > 0.95
    assert "Used the columns length, width." in result.out and "class (a class label)" in result.out
    assert result.summary["copula_log_likelihood"] == bc.load("out/model.nc").copula_log_likelihood_
    assert {f"figures/{name}.svg" for name in ("pairs", "density", "trace")} <= set(result.summary["files"])

    european = measurements.rename(columns=str.upper).to_csv(index=False, sep=";", decimal=",")
    Path("e.csv").write_text(f"Survey, May\n\n{european};;;\n", encoding="utf-8-sig", newline="\r\n")
    command("copula e.csv -o other --no-report")
    assert Path("other/clusters.csv").read_bytes() == Path("out/clusters.csv").read_bytes()


def test_rows_with_missing_cells_are_kept_and_reported(command, measurements):
    table = measurements.copy()
    table.loc[3, "width"] = table.loc[7, ["length", "width"]] = np.nan
    table.to_csv("t.csv", index=False)
    result = command("copula t.csv -o out --components 2 --columns Length,Width --method em --no-report")
    clusters = read_clusters("out")
    assert clusters.notes.dropna().to_dict() == {3: "missing width", 7: "missing length, width"}
    assert clusters.cluster[3] == clusters.cluster[0]
    assert clusters.loc[7, ["cluster", "probability_0"]].isna().all()
    assert "clusters.csv: 3, 7." in result.out and result.summary["settings"]["method"] == "em"
    assert (result.summary["n_rows"], sum(result.summary["cluster_sizes"])) == (120, 119)


def test_apply_labels_several_tables_whatever_their_columns(command, measurements):
    measurements.to_csv("t.csv", index=False)
    command("copula t.csv -o fit --components 2 --no-report")
    measurements[["width", "length"]][:50].to_csv("a.csv", index=False)
    measurements[50:].to_csv("b.csv", index=False)
    assert command("apply fit/model.nc a.csv b.csv -o out").summary["cluster_sizes"] == [60, 60]
    clusters = read_clusters("out")
    np.testing.assert_allclose(clusters.probability_0, read_clusters("fit").probability_0)
    assert list(clusters.loc[50, ["file", "row", "id"]]) == ["b.csv", 0, "050"]

    measurements.drop(columns="width").to_csv("c.csv", index=False)
    assert "c.csv: there is no column 'width'" in command("apply fit/model.nc a.csv c.csv -o out", status=2)


def test_groups_that_the_ranks_hide_are_warned_of(command):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"even": rng.uniform(size=100), "skewed": rng.lognormal(0, 2, 100)})
    table.assign(split=rng.normal(np.repeat([0, 12], 50))).to_csv("t.csv", index=False)
    assert "parts: cluster 0 in split. " in command("copula t.csv -o out --components 1 --no-report").out


def test_one_score_is_too_few(command):
    Path("scores.csv").write_text("specimen,z1,centroid_size,misfit,notes\na,0.1,3,0.4,\nb,0.3,4,0.5,\n")
    assert "--components 2" in command("copula scores.csv -o out", status=2)
