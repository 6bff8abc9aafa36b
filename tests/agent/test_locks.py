from perfcast_agent import locks


def test_a_campaign_gives_way_to_who_waits_when_its_turn_is_over(tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "_TURN_SECONDS", 0)
    campaign, other = (locks.MachineLock(str(tmp_path), str(tmp_path.parent)) for _ in range(2))
    for holder, waiter in ((campaign, other), (other, campaign)):
        assert holder.try_acquire()
        assert not waiter.try_acquire()
        holder.release()
        assert not holder.try_acquire()
