from vidkit.jobs.audit.panel import AuditPanel as AuditPanel
from vidkit.jobs.clips.panel import ClipsPanel as ClipsPanel
from vidkit.jobs.embed.panel import EmbedPanel as EmbedPanel
from vidkit.jobs.features.panel import FeaturesPanel as FeaturesPanel
from vidkit.jobs.motion.panel import MotionPanel as MotionPanel
from vidkit.jobs.pack.panel import PackPanel as PackPanel
from vidkit.jobs.shots.panel import ShotsPanel as ShotsPanel
from vidkit.widgets.plain import JobPanel as JobPanel
