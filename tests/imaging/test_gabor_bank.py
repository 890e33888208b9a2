import numpy as np

from wellscope.imaging.gabor_bank import compute_gabor_energy


def test_gabor_energy_is_invariant_to_orientation():
    y, x = np.indices((128, 128))
    responses = []
    for angle in (0.3, 0.8, 1.5, 2.4):
        grating = np.sin(2 * np.pi * 0.1 * (x * np.cos(angle) + y * np.sin(angle)))
        responses.append(compute_gabor_energy(grating)[:, 40:90, 40:90].mean(axis=(1, 2)))
    assert np.argmax(responses, axis=1).tolist() == [2, 2, 2, 2]
    assert np.ptp(np.max(responses, axis=1)) < 0.12 * np.max(responses)
