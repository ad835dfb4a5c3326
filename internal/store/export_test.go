package store

import "context"

// Exec lets a test put the store into a state that only a crash or another release would.
func (s *Store) Exec(ctx context.Context, statement string) error {
	_, err := s.exec(ctx, statement)
	return err
}

// Number lets a test ask the server about a session.
func (s *Store) Number(ctx context.Context, statement string) (int64, error) {
	value, _, err := s.number(ctx, statement)
	return value, err
}
