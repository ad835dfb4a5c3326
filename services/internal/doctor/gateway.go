package doctor

import "context"

func (d Doctor) checkGateway(ctx context.Context) (found findings) {
	if d.Gateway == nil {
		return nil
	}
	examination, err := d.Gateway.Examine(ctx)
	if err != nil {
		return failed("gateway", "Mend the gateway's settings.", "%v", err)
	}
	for _, c := range examination.Coordinators {
		switch name := "backend " + c.Cluster + "=" + c.URL; {
		case !c.Healthy:
			found = append(found, failed(name, "Check --backend, and --backend-ca if it speaks TLS. It gets no new query until it is healthy.", "%s", c.Problem)...)
		case c.Problem != "":
			found = append(found, warning(name, "Let --backend-user read system information, with --backend-password-file if it must log in.", "%s", c.Problem)...)
		case c.Draining:
			found = append(found, warning(name, "End the drain when the work on it is done.", "it is draining; queries: %d", c.Load)...)
		default:
			found = append(found, ok(name, "%s %s; queries: %d", c.Engine, c.Version, c.Load)...)
		}
	}
	switch {
	case examination.Redis != nil:
		return append(found, failed("redis", "Check --redis and --redis-password-file. Queries run meanwhile, and each gateway goes by what it has seen itself.", "%v", examination.Redis)...)
	case d.Gateway.Redis != "":
		return append(found, ok("redis", "it answers")...)
	}
	return found
}
