package server

// Routes lists the method and pattern of every endpoint.
func (h *Handler) Routes() []string { return h.routes }
