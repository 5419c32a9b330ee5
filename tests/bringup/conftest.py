import pytest

from airfoil_rl.rig.sim.tunnel import Tunnel


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def miswire(monkeypatch):
    """Pass the simulated taps' pressures through a function of them and the tunnel."""
    read_pa = Tunnel.read_pa

    def install(change):
        monkeypatch.setattr(Tunnel, "read_pa", lambda tunnel: change(read_pa(tunnel), tunnel))

    return install
