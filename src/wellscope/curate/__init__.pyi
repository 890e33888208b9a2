from .classifier import Classifier as Classifier
from .learning import rank_features as rank_features
from .learning import train_classifier as train_classifier
