"""The learning algorithms, one folder each. `agent.kind` chooses among those listed here."""

from typing import Annotated

from pydantic import Field

from airfoil_rl.config.section import default_kind
from airfoil_rl.learning.agents.dqn.settings import DqnSettings
from airfoil_rl.learning.agents.td3.settings import Td3Settings

AnyAgentSettings = Annotated[
    Td3Settings | DqnSettings, Field(discriminator="kind"), default_kind("td3")
]
