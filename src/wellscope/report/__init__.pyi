from .contents import figures as figures
