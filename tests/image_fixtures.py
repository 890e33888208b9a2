"""Builders of instruments' index files and image formats."""

import struct
import zlib

import numpy as np


def build_harmony_index(records, maps=""):
    """Return a Harmony index of well B03. Each record is a file name, a site, a channel and any further elements."""
    images = "".join(
        f"<Image><URL>{url}</URL><Row>2</Row><Col>3</Col><FieldID>{site}</FieldID><PlaneID>1</PlaneID>"
        f"<TimepointID>0</TimepointID><ChannelID>{channel}</ChannelID>{''.join(elements)}</Image>"
        for url, site, channel, *elements in records
    )
    plates = "<Plates><Plate><PlateID>00123</PlateID></Plate></Plates>"
    return (
        '\ufeff<EvaluationInputData xmlns="x/HarmonyV7">'
        f"{plates}<Maps><Map>{maps}</Map></Maps><Images>{images}</Images></EvaluationInputData>"
    )


def build_yokogawa_index(records):
    """Return an `.mlf` index of well B03. Each record is a type, a site, a channel, a z index and its text."""
    elements = "".join(
        f'<bts:MeasurementRecord bts:Type="{record_type}" bts:Row="2" bts:Column="3" bts:TimePoint="1"'
        f' bts:FieldIndex="{site}" bts:Ch="{channel}" bts:ZIndex="{z}" bts:X="{900 * site}" bts:Y="0"'
        f' bts:Z="{2.5 * z}">{text}</bts:MeasurementRecord>'
        for record_type, site, channel, z, text in records
    )
    return f'<bts:MeasurementData xmlns:bts="bts">{elements}</bts:MeasurementData>'


def encode_dib(pixels, declared_shape=None):
    """Return a 16-bit Cellomics DIB with a pixel size of 0.5 µm. `declared_shape` overrides the header's (Y, X)."""
    height, width = declared_shape or pixels.shape
    return struct.pack("<4xiihhi4xi24x", width, height, 1, 16, 0, 2_000_000) + pixels.astype("<u2").tobytes()


def encode_c01(pixels, declared_shape=None):
    """Return the compressed form of `encode_dib`."""
    return b"\0\0\0\x10" + zlib.compress(encode_dib(pixels, declared_shape))


def build_constant_image(value, dtype=np.uint16):
    """Return an 8 x 10 image of `value`."""
    return np.full((8, 10), value, dtype)


def read_first_pixels(field):
    """Return the first pixel of each channel of `field`."""
    return field.read()[:, 0, 0, 0].tolist()
