"""Format 3 of a PCM's or an NPCM's file: every variable's name and dimensions, and the attribute that holds it.

The names on the left are the format. An attribute on the right can be renamed freely. To add, drop or redefine a
variable after a release, raise `model_file.FORMAT_VERSION` and add a step to `migrations`.

A specimen has one or more parts. A part's variables have a prefix, as in `part0.curves`, and so do their dimensions
unless they are among `SHARED_DIMENSIONS`. The dimension `axis` has length 2 or 3, and `angle` 1 or 3.
"""

from typing import NamedTuple


class Stored(NamedTuple):
    attribute: str
    dimensions: str = ""  # a last one called `complex` holds the two halves of complex numbers


type Table = dict[str, Stored]

SHARED_DIMENSIONS = {"specimen", "frame", "axis", "angle", "feature", "component", "complex"}

# What all the parts share.

MODEL = {
    "n_parts": Stored("n_parts"),
    "curve_sd": Stored("curve_sd", "feature"),
    "latent_kind": Stored("latent_kind"),  # a key of `LATENTS`
    "rotations": Stored("rotations", "specimen frame angle"),
    "translations": Stored("translations", "specimen frame axis"),
    "looseness": Stored("looseness", "specimen"),
}
LATENTS = {
    "gaussian": {"latent_dimensions": Stored("dimensions")},
    "grid": {
        "latent_dimensions": Stored("dimensions"),
        "latent_grid_side": Stored("grid_side"),
        "latent_centre_side": Stored("centre_side"),
        "latent_width": Stored("width"),
        "latent_continuous": Stored("continuous"),
    },
}
PRIOR_CONSTANTS = {
    "prior_warp_sd": Stored("warp_sd"),
    "prior_shift_scale": Stored("shift_scale"),
    "prior_pin_sd": Stored("pin_sd"),
    "prior_translation_sd": Stored("translation_sd"),
    "prior_smooth_scale": Stored("smooth_scale"),
    "prior_held_noise": Stored("held_noise", "held_part"),
    "prior_longest_misfit": Stored("longest_misfit"),
    "prior_predicted_misfit": Stored("predicted_misfit"),
}
PRIOR_SPREADS = {
    "prior_curve_sd": Stored("curve_sd", "median_and_sd"),
    "prior_noise_sd": Stored("noise_sd", "median_and_sd"),
    "prior_tracing_share": Stored("tracing_share", "median_and_sd"),
    "prior_misfit_length": Stored("misfit_length", "median_and_sd"),
    "prior_noise_correlation": Stored("noise_correlation", "median_and_sd"),
}
RECORD = {
    "mean_features": Stored("typical", "feature"),
    "trace": Stored("trace", "iteration"),
    "converged": Stored("converged"),
    "view_sizes": Stored("view_sizes", "frame"),
}
GIVEN = {
    "given_as_parts": Stored("as_parts"),  # as `Specimens`, and not as `Outlines`
    "same_unit": Stored("same_unit"),
}
# This is absent where there is one part.
WHOLE = {
    "whole_centroid_size": Stored("centroid_size", "specimen"),
    "whole_points": Stored("points", "specimen whole_point axis"),
    "whole_fitted": Stored("fitted", "specimen whole_point axis"),
    "whole_seen": Stored("seen", "specimen whole_point"),
}
SPECIMENS = {
    "names": Stored("names", "specimen"),
    "scores": Stored("scores", "specimen component"),
    "outlier": Stored("outlier", "specimen"),
}

# Each part's share of the model.

PART = {
    "closed": Stored("closed"),
    "pose_frame": Stored("frame"),
    "is_curve": Stored("is_curve"),
    "curve_table": Stored("curve_table", "curve_spline basis"),
    "warp_table": Stored("warp_table", "warp_spline warp_basis"),
    "curve_penalty": Stored("penalty", "basis other_basis"),
    "curves": Stored("curves", "basis axis feature"),
    "warps": Stored("warps", "specimen warp_basis"),
    "shifts": Stored("shifts", "specimen"),
    "noise_kind": Stored("noise_kind"),  # a key of `NOISES`
}
NOISES = {
    "white": {"noise_sd": Stored("noise_sd")},
    "matern": {
        "noise_sd": Stored("noise_sd"),
        "tracing_share": Stored("tracing_share"),
        "misfit_length": Stored("misfit_length"),
    },
    "ar1": {"noise_sd": Stored("noise_sd"), "noise_correlation": Stored("noise_correlation")},  # at a lag of 0.01
}
WORKING_POINTS = {
    "working_points": Stored("points", "specimen working_point axis"),
    "working_times": Stored("times", "specimen working_point"),
    "working_gaps": Stored("gaps", "specimen working_point"),
    "working_counts": Stored("counts", "specimen"),
    "working_pinned": Stored("pinned", "specimen working_point"),
}

# Each part's input, and what the fit says about it. A `holder` is a specimen that has the part, and so
# has working points. Along `input_point`, they follow one another.

NAMED = {
    "name": Stored("name"),
    "view": Stored("view"),
    "working_arcs": Stored("arcs", "specimen working_point"),
    "landmark_names": Stored("landmark_names", "landmark"),
}
# This is absent for free landmarks, whose input is the alignment's `landmarks`.
INPUT = {
    "input_points": Stored("points", "input_point axis"),
    "input_counts": Stored("counts", "holder"),
    "input_flipped": Stored("flipped", "holder"),
    "input_reflect": Stored("reflect", "holder"),
    "input_landmarks": Stored("landmarks", "holder landmark axis"),
    "input_notes": Stored("notes", "holder"),
    "input_labels": Stored("labels", "holder"),  # empty for none
    "input_closed": Stored("closed"),  # -1 for unknown
}
ALIGNMENT = {
    "centroid_size": Stored("centroid_size", "holder"),
    "misfit": Stored("misfit", "holder"),
    "points": Stored("points", "holder point axis"),
    "fitted": Stored("fitted", "holder point axis"),
    "reversed": Stored("reversed", "holder"),
    "mirrored": Stored("mirrored", "holder"),
    "ambiguous": Stored("ambiguous", "holder"),
    "maybe_mirrored": Stored("maybe_mirrored", "holder"),
    "confidence": Stored("confidence", "holder"),
    "runner_up": Stored("runner_up", "holder arc_reversed_mirrored"),
    "unusual": Stored("unusual", "holder"),
    "partial": Stored("partial", "holder"),
    "seen": Stored("seen", "holder point"),
    "landmarks": Stored("landmarks", "holder landmark axis"),
    "landmark_intervals": Stored("landmark_intervals", "holder landmark end axis"),
}
ALIGNMENT_OF_POINTS = {
    "times": Stored("times", "input_point"),
    "arc": Stored("arc", "input_point"),
    "damaged": Stored("damaged", "input_point"),
}

# The search of a part that is alone in a planar frame. `SEARCH` and `MARKS` are every curve's.

TEMPLATE = {
    "template_coarse": Stored("coarse", "search_feature coarse_segment complex"),
    "template_fine": Stored("fine", "search_feature fine_segment complex"),
    "template_detail": Stored("detail", "detail_segment"),
    "template_reverse": Stored("reverse"),
    "template_reflect": Stored("reflect"),
    "template_in_mirror": Stored("in_mirror"),
}
SEARCH = {
    "template_search_closed": Stored("closed"),
    "template_search_mirror": Stored("mirror"),
    "template_search_elastic": Stored("elastic"),
    "template_search_denoised": Stored("denoised"),
    "template_search_coarse_blur": Stored("coarse_blur"),
    "template_search_fine_blur": Stored("fine_blur"),
    "template_search_coarsest_blur": Stored("coarsest_blur"),
    "template_search_hold": Stored("hold"),
    "template_search_stiffness": Stored("stiffness"),
    "template_search_follows_guesses": Stored("follows_guesses"),
    "template_search_coarse": Stored("coarse"),
    "template_search_fine": Stored("fine"),
    "template_search_working_points": Stored("working_points"),
    "template_search_band": Stored("band"),
    "template_search_local_turning": Stored("local_turning"),
    "template_search_coarse_bend": Stored("coarse_bend"),
    "template_search_fine_bend": Stored("fine_bend"),
    "template_search_bend_weight": Stored("bend_weight"),
    "template_search_position_weight": Stored("position_weight"),
    "template_search_noise_smoothing": Stored("noise_smoothing"),
    "template_search_cost_power": Stored("cost_power"),
}
MARKS = {
    "template_marks_names": Stored("names", "landmark"),
    "template_marks_times": Stored("times", "landmark"),
    "template_marks_miss": Stored("miss", "landmark"),
    "template_marks_degrees": Stored("degrees", "landmark"),
}
SHAPES = {
    "template_shapes_closed": Stored("closed"),
    "template_shapes_mean": Stored("mean", "point complex"),
    "template_shapes_components": Stored("components", "point shape_component complex"),
    "template_shapes_wave_sds": Stored("wave_sds", "wave"),
    "template_shapes_noise_sd": Stored("noise_sd"),
}
# These three are absent from a model that was first saved in format 1.
HYPOTHESES = {
    "template_ways_mean": Stored("mean", "harmonic complex"),
    "template_ways_scatter": Stored("scatter", "harmonic_half other_harmonic_half"),
    "template_ways_power": Stored("power"),
    "template_ways_mark_places": Stored("mark_places", "landmark"),
    "template_ways_mark_sds": Stored("mark_sds", "landmark"),
    "template_ways_mirrored_share": Stored("mirrored_share"),
}
KINDS = {
    "template_kinds_means": Stored("means", "kind harmonic complex"),
    "template_kinds_confidence": Stored("confidence", "kind"),
}
ORIENTATION_PRIOR = {
    "template_ways_habits_means": Stored("means", "rotation_or_start side"),
    "template_ways_habits_concentrations": Stored("concentrations", "rotation_or_start"),
    "template_ways_habits_shares": Stored("shares", "rotation_habit start_habit"),
    "template_ways_habits_gain": Stored("gain"),
}
# This is absent from those too, and where there were too few outlines to screen.
SCREEN = {
    "screen_mean": Stored("mean", "screen_step complex"),
    "screen_precision": Stored("precision", "screen_half other_screen_half"),
    "screen_limit": Stored("limit"),
}

# The joint search: each curve's share, and then, with its first part, each frame's.

JOINT_CURVE = {
    "joint_coarse": Stored("coarse", "coarse_segment search_feature axis"),
    "joint_fine": Stored("fine", "fine_segment search_feature axis"),
    "joint_detail": Stored("detail", "detail_segment"),
    "joint_mean": Stored("mean", "step axis"),
    "joint_mark_times": Stored("mark_times", "landmark"),
}
JOINT_FRAME = {
    "joint_free": Stored("free", "free_landmark axis"),
    "joint_mirror_below": Stored("mirror"),
}
JOINT_WAVES = {
    "joint_wave_mean": Stored("mean", "wave wave_axis"),
    "joint_wave_precision": Stored("precision", "wave_value other_wave_value"),
    "joint_wave_power": Stored("power"),
}
JOINT_JUDGE = {
    "joint_forward": Stored("forward"),
    "joint_tells_direction": Stored("tells_direction"),
    "joint_tells_ends": Stored("tells_ends"),
}
JOINT_ALIKE = {
    kind: {
        f"joint_{kind}_centre": Stored("centre", f"{kind}_row {kind}_column"),
        f"joint_{kind}_concentration": Stored("concentration"),
        f"joint_{kind}_share": Stored("share"),
    }
    for kind in ("lying", "starting")
}
JOINT_FRAGMENTS = {
    "joint_log_size": Stored("log_size"),
    "joint_log_size_sd": Stored("log_size_sd"),
    "joint_kept_ends": Stored("kept_ends", "curve end"),
}
