package jobs

// pause stops a cache's loads, those under way too, or lets them go on. They stay in the queue.
func (w *worker) pause(paused bool) {
	// takeLoads holds mu from its look at paused until its loads are in loading.
	if wasPaused := w.paused.Swap(paused); wasPaused || !paused {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, load := range w.loading {
		load.cancel()
	}
}
