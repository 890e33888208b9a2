"""Image formats. Each defines a `planes.Codec` called `CODEC`, which `formats.CODECS` registers."""
