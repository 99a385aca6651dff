"""A report: sections of text, figures and tables, written as one HTML file that needs no other."""

from base64 import b64encode
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.axes import Axes
from PIL import Image

from bayes_contour import __version__

MOST_TABLE_ROWS = 66
_REFERENCES = {
    "Abril-Pla": "Abril-Pla, O. et al. (2023). PyMC: a modern, and comprehensive probabilistic programming "
    "framework in Python. PeerJ Computer Science 9, e1516.",
    "Bilgrau": "Bilgrau, A. E., Eriksen, P. S., Rasmussen, J. G., Johnsen, H. E., Dybkær, K. and Bøgsted, M. (2016). "
    "GMCM: unsupervised clustering and meta-analysis using Gaussian mixture copula models. Journal of Statistical "
    "Software 70(2), 1–23.",
    "Brown": "Brown, M. B. and Forsythe, A. B. (1974). The small sample behavior of some statistics which test the "
    "equality of several means. Technometrics 16, 129–132.",
    "Drake": "Drake, A. G. and Klingenberg, C. P. (2008). The pace of morphological change: historical "
    "transformation of skull shape in St Bernard dogs. Proceedings of the Royal Society B 275, 71–76.",
    "Escoufier": "Escoufier, Y. (1973). Le traitement des variables vectorielles. Biometrics 29, 751–760.",
    "Freedman": "Freedman, D. and Lane, D. (1983). A nonstochastic interpretation of reported significance "
    "levels. Journal of Business and Economic Statistics 1, 292–298.",
    "Goodall": "Goodall, C. (1991). Procrustes methods in the statistical analysis of shape. Journal of the "
    "Royal Statistical Society B 53, 285–339.",
    "Hennig": "Hennig, C. (2007). Cluster-wise assessment of cluster stability. Computational Statistics and Data "
    "Analysis 52, 258–271.",
    "Holm": "Holm, S. (1979). A simple sequentially rejective multiple test procedure. Scandinavian Journal of "
    "Statistics 6, 65–70.",
    "Klingenberg": "Klingenberg, C. P., Barluenga, M. and Meyer, A. (2002). Shape analysis of symmetric structures: "
    "quantifying variation among individuals and asymmetry. Evolution 56, 1909–1920.",
    "Langsrud": "Langsrud, Ø. (2005). Rotation tests. Statistics and Computing 15, 53–60.",
    "Li": "Li, Q., Brown, J. B., Huang, H. and Bickel, P. J. (2011). Measuring reproducibility of high-throughput "
    "experiments. Annals of Applied Statistics 5, 1752–1779.",
    "McNeill": "McNeill, G. and Vijayakumar, S. (2007). Linear and nonlinear generative probabilistic class "
    "models for shape contours. Proceedings of the 24th International Conference on Machine Learning.",
    "O'Brien": "O'Brien, R. G. (1979). A general ANOVA method for robust tests of additive models for variances. "
    "Journal of the American Statistical Association 74, 877–880.",
    "Pagel": "Pagel, M. (1999). Inferring the historical patterns of biological evolution. Nature 401, 877–884.",
    "Satterthwaite": "Satterthwaite, F. E. (1946). An approximate distribution of estimates of variance "
    "components. Biometrics Bulletin 2, 110–114.",
    "Shahbaba": "Shahbaba, B., Lan, S., Johnson, W. O. and Neal, R. M. (2014). Split Hamiltonian Monte Carlo. "
    "Statistics and Computing 24, 339–349.",
    "Srivastava": "Srivastava, A., Klassen, E., Joshi, S. H. and Jermyn, I. H. (2011). Shape analysis of "
    "elastic curves in Euclidean spaces. IEEE Transactions on Pattern Analysis and Machine Intelligence "
    "33, 1415–1428.",
    "Tewari": "Tewari, A., Shashanka, M. and Giering, M. J. (2011). Gaussian mixture copula model. Poster at "
    "the NIPS workshop Copulas in Machine Learning.",
    "Tewari, Giering": "Tewari, A., Giering, M. J. and Raghunathan, A. (2011). Parametric characterization of "
    "multimodal distributions with non-Gaussian modes. IEEE 11th International Conference on Data Mining Workshops, "
    "286–292.",
    "Ward": "Ward, J. H. (1963). Hierarchical grouping to optimize an objective function. Journal of the American "
    "Statistical Association 58, 236–244.",
    "Welch": "Welch, B. L. (1947). The generalization of “Student’s” problem when several different population "
    "variances are involved. Biometrika 34, 28–35.",
}


@dataclass
class Section:
    title: str
    blocks: list[dict[str, Any]] = field(default_factory=list)


@dataclass
class Page:
    """Each method adds to the last section. Figures are also saved, under `folder`/figures."""

    folder: Path
    title: str
    sections: list[Section] = field(default_factory=list)
    cited: set[str] = field(default_factory=set)  # first authors that any section names, for `references`

    def section(self, title: str) -> None:
        self.sections.append(Section(title))

    def add(self, kind: str, **content: Any) -> None:
        self.sections[-1].blocks.append({"kind": kind, **content})

    def text(self, text: str) -> None:
        self.add("text", text=text)

    def references(self, first_authors: list[str]) -> None:
        self.add("list", entries=[_REFERENCES[author] for author in sorted(self.cited.union(first_authors))])

    def figure(self, name: str, ax: Axes, caption: str) -> None:
        """Save the figure that `ax` is in, and close it."""
        figure: Any = ax.figure
        path = self.folder / "figures" / f"{name}.svg"
        path.parent.mkdir(exist_ok=True)
        # Text stays text, so the viewer's fonts supply any letter that matplotlib's lacks.
        with plt.rc_context({"svg.fonttype": "none", "svg.hashsalt": name}):
            figure.savefig(path, dpi=200, bbox_inches="tight", metadata={"Date": None, "Creator": None})
        plt.close(figure)
        self._embed(path.read_bytes(), "svg+xml", f"{caption} (figures/{name}.svg)")

    def picture(self, pixels: np.ndarray, caption: str) -> None:
        image, file = Image.fromarray(pixels), BytesIO()
        image.thumbnail((640, 640))
        image.save(file, "png")
        self._embed(file.getvalue(), "png", caption)

    def _embed(self, content: bytes, kind: str, caption: str) -> None:
        self.add("figure", source=f"data:image/{kind};base64,{b64encode(content).decode()}", caption=caption)

    def table(self, table: pd.DataFrame, caption: str) -> None:
        if len(table) > MOST_TABLE_ROWS:
            caption += f" These are the first {MOST_TABLE_ROWS} of {len(table):,} rows."
        rows = [[_cell(value) for value in row] for row in table.head(MOST_TABLE_ROWS).itertuples(index=False)]
        numeric = [pd.api.types.is_numeric_dtype(dtype) for dtype in table.dtypes]
        self.add("table", caption=caption, columns=list(table.columns), rows=rows, numeric=numeric)

    def write(self, name: str, facts: list[str], cautions: list[str]) -> None:
        """Write the page, headed by what the command printed."""
        environment = Environment(
            loader=PackageLoader(__package__, "."),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        html = environment.get_template("page.html").render(
            page=self, facts=facts, cautions=cautions, version=__version__
        )
        (self.folder / name).write_text(html, encoding="utf-8")


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return "" if np.isnan(value) else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    return str(value)
