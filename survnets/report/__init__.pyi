from .html import write_report as write_report
from .verdict import describe_verdict as describe_verdict
