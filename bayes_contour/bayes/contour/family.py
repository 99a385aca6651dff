"""PCM and NPCM in the Bayesian workflow."""

from bayes_contour.bayes.contour import model, posterior, predictive, priors, sampled
from bayes_contour.bayes.family import Family

CONTOUR = Family(
    priors=priors.of_sampler,
    optimised_model=model.to_pymc,
    sampled_model=sampled.to_pymc,
    posterior=posterior.sample_posterior,
    prior_predictive=predictive.sample_prior,
    posterior_predictive=predictive.sample_posterior,
    tune=70,
    target_accept=0.8,
    draws=600,
)
