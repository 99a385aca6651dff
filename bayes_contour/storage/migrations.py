"""From each released format to the next. The names and numbers here are those of their time, and never change."""

from typing import Any

import numpy as np

from bayes_contour.contour.geometry.domain import Domain
from bayes_contour.contour.model.bases import roughness
from bayes_contour.contour.planar import as_complex, as_xy
from bayes_contour.contour.search.shapes import learn_shapes
from bayes_contour.storage.variables import Values

UNSAID_IN_FORMAT_1 = {
    "prior_shift_scale": 0.1,
    "prior_pin_sd": 0.002,
    "prior_translation_sd": np.inf,
    "prior_smooth_scale": 1 / (4 * np.pi),
    "prior_longest_misfit": 0.035,
    "prior_predicted_misfit": 0.05,
    "prior_curve_sd": (0.3, 2.0),
    "prior_noise_sd": (0.02, 1.5),
    "prior_tracing_share": (0.5, 4.0),
    "prior_misfit_length": (0.04, 0.7),
    "prior_noise_correlation": (0.5, 2.0),
    "template_search_coarse": 80,
    "template_search_fine": 320,
    "template_search_band": 0.2,
    "template_search_local_turning": 0.0,
    "template_search_coarse_bend": 0.01,
    "template_search_fine_bend": 0.01,
    "template_search_bend_weight": 1.5,
    "template_search_position_weight": 0.25,
    "template_search_noise_smoothing": 2.5,
}


def _from_1_to_2(old: Values) -> Values:
    """Format 1 knew no landmarks, sides, fragments or confidence, and did not store its constants."""
    count, n_points, _ = old["points"].shape
    closed = bool(old["template_closed"])
    shapes = learn_shapes(as_complex(old["points"][~old["outlier"].astype(bool)]), closed)
    added = {
        "closed": closed,
        "prior_warp_sd": old["warp_sd"],
        "working_looseness": np.ones(count),
        "working_pinned": np.zeros(old["working_times"].shape, bool),
        "input_reflect": np.zeros(count, bool),
        "input_landmarks": np.empty((count, 0, 2)),
        "input_labels": [""] * count,
        "confidence": np.full(count, np.nan),
        "runner_up": np.full((count, 3), np.nan),
        "unusual": np.zeros(count, bool),
        "partial": np.zeros(count, bool),
        "damaged": np.zeros(len(old["times"]), bool),
        "seen": np.ones((count, n_points), bool),
        "landmarks": np.empty((count, 0, 2)),
        "landmark_intervals": np.empty((count, 0, 2, 2)),
        "template_search_closed": closed,
        "template_search_mirror": bool(old["template_mirror"]),
        "template_search_elastic": bool(old["template_elastic"]),
        "template_search_published": bool(old["template_published"]),
        "template_search_coarse_blur": old["template_coarse_blur"],
        "template_search_fine_blur": old["template_fine_blur"],
        "template_search_working_points": 1024 if old["template_published"] else 256,
        "template_marks_names": [],
        "template_marks_times": np.empty(0),
        "template_marks_miss": np.empty(0),
        "template_marks_degrees": np.empty(0),
        "template_shapes_closed": closed,
        "template_shapes_mean": as_xy(shapes.mean),
        "template_shapes_components": as_xy(shapes.components),
        "template_shapes_wave_sds": shapes.wave_sds,
        "template_shapes_noise_sd": shapes.noise_sd,
    }
    return old | UNSAID_IN_FORMAT_1 | added


def _from_2_to_3(old: Values) -> Values:
    """Format 2 had one planar part, and one flag, `published`, for all that the paper's model does differently."""
    paper = bool(old["published"])
    table = old["curve_table"]
    own = old["warps_and_poses"]
    kept = ("curve_sd", "mean_features", "trace", "converged", "names", "scores", "outlier")
    shared = {name: value for name, value in old.items() if name in kept or name.startswith(("prior_", "latent_"))}
    part = {name: value for name, value in old.items() if name not in shared}
    shared |= {
        "n_parts": 1,
        "view_sizes": np.zeros(1),
        "given_as_parts": False,
        "same_unit": False,
        "latent_kind": "grid" if old["latent_grid_side"] else "gaussian",
        "latent_continuous": not paper,
        "rotations": own[:, None, -3:-2],
        "translations": own[:, None, -2:],
        "looseness": old["working_looseness"],
        "prior_held_noise": np.empty(0),
    }
    smooth = roughness(table, Domain(old["closed"]), old["prior_smooth_scale"])
    part |= {
        "curve_penalty": np.eye(table.shape[1]) if paper else smooth,
        "name": "outline",
        "view": "",
        "landmark_names": old["template_marks_names"],
        "pose_frame": 0,
        "is_curve": True,
        "warps": own[:, :-4],
        "shifts": own[:, -4],
        "noise_kind": "white" if paper else "matern" if "tracing_share" in old else "ar1",
        "template_detail": np.empty(0),  # all was matched, so the next three play no part
        "template_search_coarsest_blur": 0.0,
        "template_search_hold": 0.0,
        "template_search_stiffness": 0.0,
        "template_search_follows_guesses": False,
        "template_search_denoised": not old["template_search_published"],
        "template_search_cost_power": 6.0 if "template_ways_mean" in old else 23.0,
        "template_in_mirror": False,
    }
    if "template_ways_mean" in old:
        part |= {
            "template_ways_power": 0.7 * old["template_ways_power"],
            "template_ways_mirrored_share": 0.5 * bool(old["template_search_mirror"]),
            "template_kinds_means": old["template_ways_mean"][None],
            "template_kinds_confidence": np.ones(1),
        }
    return shared | {f"part0.{name}": value for name, value in part.items()}


STEPS = {1: _from_1_to_2, 2: _from_2_to_3}


def current_values(values: Values, version: int) -> Values:
    while version in STEPS:
        values = STEPS[version](values)
        version += 1
    return values


def current_options(options: dict[str, Any], version: int) -> dict[str, Any]:
    """The estimator's. Those that came later are set to what a model of that format did."""
    return {"oriented": False, "same_start": False, "max_samples": None} | options if version == 1 else options
