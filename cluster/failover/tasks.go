package failover

// beginTask starts the most urgent task that would bring replication and the
// keyspace closer to what the machine wants.
func (m *Machine) beginTask() {
	if m.task.Kind != 0 {
		return
	}
	task := m.nextTask()
	mayFail := task.Kind == Lead || task.Kind == Sync || task.Kind == ClearShort
	if mayFail && m.Now < m.retryAt {
		task = Task{}
		if gate := m.wantedGate(); gate != m.gate {
			task = Task{Kind: Admit, Gate: gate}
		}
	}
	if task.Kind != 0 {
		m.task = task
		if task.Kind == Sync {
			m.primary.syncBegun = true
		}
		m.out.Begin(task)
	}
}

func (m *Machine) nextTask() Task {
	p, term, gate := m.primary, m.term(), m.wantedGate()
	pause := p != nil && p.handover != nil
	follow := term.Shard != "" && term.Primary != m.self
	switch {
	// A gate closes before a role ends, and opens after one begins.
	case gate != m.gate && (gate.Slots == nil || gate.TooFewReplicas):
		return Task{Kind: Admit, Gate: gate}
	case follow && m.following != term:
		return Task{Kind: Follow, Term: term}
	case m.leading != Term{} && !m.leads(), !follow && m.following != Term{}:
		return Task{Kind: Idle}
	case m.paused && !pause:
		return Task{Kind: Resume}
	case p != nil && !m.leads():
		return Task{Kind: Lead, Term: term, Rule: m.rule()}
	case m.Log.Short && (p != nil && !p.serving || m.replica.whole):
		return Task{Kind: ClearShort}
	case p != nil && p.wantsAlone && !p.synced:
		return Task{Kind: Sync, Term: term}
	case pause && !m.paused:
		return Task{Kind: Pause}
	case gate != m.gate:
		return Task{Kind: Admit, Gate: gate}
	}
	return Task{}
}

func (m *Machine) wantedGate() Gate {
	p := m.primary
	switch {
	case p == nil && m.replica.readable:
		return Gate{Slots: m.view.Slots}
	case p == nil:
		return Gate{TooFewReplicas: m.gate.TooFewReplicas && m.leading != Term{}}
	case p.open && p.handover == nil:
		return Gate{Slots: m.view.Slots, TooFewReplicas: p.tooFew}
	}
	return Gate{TooFewReplicas: p.tooFew}
}

// Done notes the end of the task under way.
func (m *Machine) Done(err error) {
	task, p := m.task, m.primary
	m.task = Task{}
	current := p != nil && task.Term == m.term()
	if err != nil {
		m.retryAt = m.Now + m.settings.beatInterval()
		if task.Kind == Lead && current {
			p.failed = true
		}
		return
	}
	switch task.Kind {
	case Lead:
		m.leading = task.Term
		if current {
			p.failed, p.required = false, task.Rule
		}
	case Follow:
		m.leading, m.following = Term{}, task.Term
	case Idle:
		m.leading, m.following = Term{}, Term{}
	case Sync:
		if current {
			p.synced = p.wantsAlone && p.syncBegun
		}
	case Pause, Resume:
		m.paused = task.Kind == Pause
	case ClearShort:
		m.replica.whole, m.hollow = false, false
	case Admit:
		m.gate = task.Gate
	}
}

// leads reports whether replication is leading in the term that the node won.
func (m *Machine) leads() bool { return m.primary != nil && m.leading == m.term() }

// streaming reports whether the log is being fed by the current primary.
func (m *Machine) streaming() bool {
	return m.following == m.term() && m.Log.Streaming && m.task.Kind != Follow
}
