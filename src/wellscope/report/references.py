"""The works that the methods paragraph may cite, by their short citation."""

REFERENCES = {
    "Benjamini and Hochberg 1995": "Controlling the false discovery rate. J R Stat Soc B 57:289.",
    "Brideau et al. 2003": (
        "Improved statistical methods for hit selection in high-throughput screening. J Biomol Screen 8:634."
    ),
    "Caie et al. 2010": (
        "High-content phenotypic profiling of drug response signatures across distinct cancer cells. Mol Cancer Ther"
        " 9:1913."
    ),
    "Carpenter et al. 2006": (
        "CellProfiler: image analysis software for identifying and quantifying cell phenotypes. Genome Biol 7:R100."
    ),
    "Frey and Dueck 2007": "Clustering by passing messages between data points. Science 315:972.",
    "Han et al. 2010": (
        "Molecular predictors of 3D morphogenesis by breast cancer cell lines in 3D culture. PLoS Comput Biol"
        " 6:e1000684."
    ),
    "Hill et al. 2007": (
        "Impact of image segmentation on high-content screening data quality for SK-BR-3 cells. BMC Bioinformatics"
        " 8:340."
    ),
    "Kriston-Vizi et al. 2010": (
        "An automated high-content screening image analysis pipeline for the identification of selective autophagic"
        " inducers in human cancer cell lines. J Biomol Screen 15:869."
    ),
    "Ledoit and Wolf 2004": (
        "A well-conditioned estimator for large-dimensional covariance matrices. J Multivar Anal 88:365."
    ),
    "Mergenthaler et al. 2021": (
        "Rapid 3D phenotypic analysis of neurons and organoids using data-driven cell segmentation-free machine"
        " learning. PLoS Comput Biol 17:e1008630."
    ),
    "Smyth 2004": (
        "Linear models and empirical Bayes methods for assessing differential expression in microarray experiments."
        " Stat Appl Genet Mol Biol 3:3."
    ),
    "Zhang et al. 1999": (
        "A simple statistical parameter for use in evaluation and validation of high throughput screening assays. J"
        " Biomol Screen 4:67."
    ),
}
