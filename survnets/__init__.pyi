from .data.simulation import simulate as simulate
from .data.source import read_table as read_table
from .errors import SurvnetsError as SurvnetsError
from .errors import SurvnetsWarning as SurvnetsWarning
from .models.saving import load_model as load_model
from .outcome import make_outcome as make_outcome
from .report.html import write_report as write_report
from .study.comparison import compare as compare
