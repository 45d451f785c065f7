"""How strongly a feed-forward network prefers each of its discrete actions."""

from typing import Any

import numpy as np
import torch
from scipy.special import softmax
from torch.distributions import Bernoulli

from evolver.core.arrays import Floats


def network_chances(policy: Any, observations: Any) -> Floats | None:
    """The probabilities of a `NeuralPolicy` or a `ModelPolicy`, laid out as a mask.

    A DQN's values are read as logits, scaled by their usual gap. Other networks give None.
    """
    network = policy.network
    with torch.no_grad():
        batch, _ = network.obs_to_tensor(policy.preprocessed(observations))
        if hasattr(network, "q_net"):
            values = network.q_net(batch).cpu().double().numpy()
            gap = np.ptp(values, axis=1).mean() or 1.0
            return np.asarray(softmax(2 * values / gap, axis=1))
        if not hasattr(network, "get_distribution"):
            return None
        whole = network.get_distribution(batch)
    parts = getattr(whole, "distributions", None) or whole.distribution
    if isinstance(parts, Bernoulli):
        chances = torch.stack([1 - parts.probs, parts.probs], dim=2).flatten(1)
    elif isinstance(parts, list):
        chances = torch.cat([part.probs for part in parts], dim=1)
    else:
        chances = parts.probs
    return np.asarray(chances.cpu().double().numpy())
