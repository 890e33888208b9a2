"""The nucleus network: a U-Net that starts at half resolution, where convolutions cost a quarter as much."""

from itertools import pairwise

from torch import nn
from torch.nn import functional

CHANNEL_COUNTS = (24, 48, 64, 96)
"""The feature channels of each level, from fine to coarse."""
OUTPUT_COUNT = 3
"""The foreground logit, the logit of the normalized boundary distance, and the log scale of the nucleus."""


def _build_conv_block(input_channels, output_channels, kernel_size=3, stride=1):
    padding = (kernel_size - 1) // 2
    return nn.Sequential(
        nn.Conv2d(input_channels, output_channels, kernel_size, stride, padding, bias=False),
        nn.BatchNorm2d(output_channels),
        nn.ReLU(inplace=True),
    )


def _build_downsampling_stage(input_channels, output_channels, kernel_size=3):
    return nn.Sequential(
        _build_conv_block(input_channels, output_channels, kernel_size, stride=2),
        _build_conv_block(output_channels, output_channels),
    )


class UNet(nn.Module):
    """A U-Net with additive skip connections and a pixel-shuffle output."""

    def __init__(self):
        super().__init__()
        level_pairs = list(pairwise(CHANNEL_COUNTS))
        self.stem = _build_downsampling_stage(1, CHANNEL_COUNTS[0], kernel_size=6)
        self.encoders = nn.ModuleList(_build_downsampling_stage(fine, coarse) for fine, coarse in level_pairs)
        self.bottleneck = _build_conv_block(CHANNEL_COUNTS[-1], CHANNEL_COUNTS[-1])
        self.projections = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in level_pairs)
        self.decoders = nn.ModuleList(_build_conv_block(channels, channels) for channels in CHANNEL_COUNTS[:-1])
        self.head = nn.Sequential(nn.Conv2d(CHANNEL_COUNTS[0], OUTPUT_COUNT * 4, 3, padding=1), nn.PixelShuffle(2))

    def forward(self, images):
        """Map (N, 1, Y, X) `images`, with Y and X multiples of 16, to (N, OUTPUT_COUNT, Y, X) outputs."""
        skip_features = [self.stem(images)]
        for encoder in self.encoders:
            skip_features.append(encoder(skip_features[-1]))
        features = skip_features.pop()
        features = features + self.bottleneck(features)
        for projection, decoder in zip(reversed(self.projections), reversed(self.decoders), strict=True):
            features = decoder(skip_features.pop() + functional.interpolate(projection(features), scale_factor=2.0))
        return self.head(features)
