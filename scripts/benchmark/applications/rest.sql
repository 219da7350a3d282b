-- The REST API's tables. Drafts and bookmarks are private, by row security on the caller's token.
CREATE FUNCTION token_subject() RETURNS uuid STABLE LANGUAGE sql AS $$
  SELECT CAST(CAST(nullif(current_setting('request.jwt.claims', true), '') AS jsonb) ->> 'sub' AS uuid)
$$;

CREATE TABLE people (id uuid PRIMARY KEY, name text NOT NULL);
INSERT INTO people SELECT md5(n::text)::uuid, 'Person ' || n FROM generate_series(1, 50) AS n;

CREATE TABLE stories (id int PRIMARY KEY, writer uuid REFERENCES people, draft boolean, headline text, content text);
CREATE INDEX stories_by_writer ON stories (writer);
INSERT INTO stories
SELECT n, md5((n % 50 + 1)::text)::uuid, n % 7 = 0, 'Story ' || n, repeat(md5(n::text), 16)
FROM generate_series(1, 500) AS n;
CREATE POLICY drafts_are_private ON stories USING (NOT draft OR writer = (SELECT token_subject()));
ALTER TABLE stories ENABLE ROW LEVEL SECURITY;

CREATE TABLE replies (id serial PRIMARY KEY, story int REFERENCES stories, writer uuid DEFAULT token_subject(),
                      content text);
CREATE INDEX replies_by_story ON replies (story);
INSERT INTO replies (story, writer, content)
SELECT story, md5(n::text)::uuid, 'Reply ' || n FROM generate_series(1, 6) AS n, generate_series(1, 500) AS story;

-- Each person's first bookmark has that person's number.
CREATE TABLE bookmarks (id int PRIMARY KEY, person uuid REFERENCES people, note text);
CREATE INDEX bookmarks_by_person ON bookmarks (person);
INSERT INTO bookmarks SELECT n, md5(((n - 1) % 50 + 1)::text)::uuid, 'Note ' || n FROM generate_series(1, 500) AS n;
CREATE POLICY bookmarks_are_private ON bookmarks USING (person = (SELECT token_subject()));
ALTER TABLE bookmarks ENABLE ROW LEVEL SECURITY;

GRANT SELECT ON people, stories, replies, bookmarks TO anonymous, signed_in;
GRANT INSERT, UPDATE ON replies, bookmarks TO signed_in;
GRANT USAGE ON SEQUENCE replies_id_seq TO signed_in;
