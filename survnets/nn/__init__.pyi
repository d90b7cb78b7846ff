from .backbones.attention import GatedAttention as GatedAttention
from .backbones.convolutional import ConvNet as ConvNet
from .heads.base import Head as Head
from .heads.cox import CoxHead as CoxHead
from .heads.deephit import DeepHitHead as DeepHitHead
from .heads.hazard import HazardHead as HazardHead
from .heads.parametric import ParametricHead as ParametricHead
from .module import SurvivalModule as SurvivalModule
