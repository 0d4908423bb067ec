CREATE TABLE orders (id text PRIMARY KEY, state text DEFAULT 'new', due timestamptz DEFAULT now() + '1 s');
