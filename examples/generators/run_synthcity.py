# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = ["cloudpickle", "synthcity==0.2.12"]
#
# [tool.uv]
# exclude-newer = "2025-05-20T00:00:00Z"
# ///
"""A synthcity generator. `--plugin` names it; every other option goes to its constructor.

The papers use ctgan, tvae, arf, nflow, bayesian_network, ddpm, adsgan and pategan.
"""

import importlib

from handover import serve

PRIVACY_PLUGINS = {"adsgan", "pategan"}


def fit(frame, seed, options):
    name = options.pop("plugin")
    family = "privacy" if name in PRIVACY_PLUGINS else "generic"
    # `Plugins().get` would import all thirty plugins, and their libraries, to return this one.
    plugin = importlib.import_module(f"synthcity.plugins.{family}.plugin_{name}").plugin
    # synthcity takes no blanks. A blank label is written back as a blank; a number is imputed.
    frame = frame.fillna(frame.median(numeric_only=True).fillna(0)).fillna("")
    return plugin(random_state=seed, **options).fit(frame)


def sample(model, rows, options):
    if "tendency" in options:
        raise SystemExit("TLP needs a language model, and synthcity's generators have no logits.")
    return model.generate(count=rows).dataframe()


if __name__ == "__main__":
    serve(fit, sample)
