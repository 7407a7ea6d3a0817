package protocol

// WithholdOrder is the event_type of an operator's order to withhold a record. It is
// Kedge's own, and never stands among a record's events.
const WithholdOrder = "kedge_withheld"
