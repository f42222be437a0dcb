BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE array_totals (
	number INTEGER NOT NULL, 
	state TEXT NOT NULL, 
	counts JSON NOT NULL, 
	started DOUBLE, 
	finished DOUBLE, 
	cpu_time DOUBLE, 
	peak_memory BIGINT, 
	CONSTRAINT array_totals_key PRIMARY KEY (number), 
	CONSTRAINT array_totals_to_submissions FOREIGN KEY(number) REFERENCES submissions (number)
);
CREATE TABLE attempts (
	number BIGINT NOT NULL, 
	task INTEGER NOT NULL, 
	attempt INTEGER NOT NULL, 
	amount JSON NOT NULL, 
	wanted TEXT NOT NULL, 
	stop_cause TEXT, 
	node TEXT NOT NULL, 
	controller TEXT NOT NULL, 
	started DOUBLE NOT NULL, 
	turn_started DOUBLE NOT NULL, 
	ran_before DOUBLE NOT NULL, 
	protected BOOLEAN NOT NULL, 
	has_cpu BOOLEAN NOT NULL, 
	kill_at DOUBLE, 
	ended DOUBLE, 
	metered DOUBLE NOT NULL, 
	backend TEXT NOT NULL, 
	pool TEXT, 
	cost INTEGER NOT NULL, 
	adopted BOOLEAN NOT NULL, 
	CONSTRAINT attempts_key PRIMARY KEY (number, task, attempt), 
	CONSTRAINT attempts_end_follows_start CHECK (ended IS NULL OR ended >= started), 
	CONSTRAINT attempts_to_jobs FOREIGN KEY(number, task) REFERENCES jobs (number, task)
);
INSERT INTO "attempts" VALUES(1,-1,2,'{"cpu": 1, "memory": 2, "gpus": [0, 500], "seats": 1, "slots": 30}','stop','requeue','a','c',3.0,4.0,5.0,1,0,6.0,NULL,22.0,'nomad','p',31,1);
CREATE TABLE audit (
	id INTEGER NOT NULL, 
	at DOUBLE NOT NULL, 
	"by" TEXT NOT NULL, 
	acting_as TEXT, 
	action TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	details JSON NOT NULL, 
	CONSTRAINT audit_key PRIMARY KEY (id)
);
CREATE TABLE claimed_groups (
	user TEXT NOT NULL, 
	groups JSON NOT NULL, 
	at DOUBLE NOT NULL, 
	CONSTRAINT claimed_groups_key PRIMARY KEY (user)
);
CREATE TABLE clock_offsets (
	boot_id TEXT NOT NULL, 
	seconds DOUBLE NOT NULL, 
	CONSTRAINT clock_offsets_key PRIMARY KEY (boot_id)
);
CREATE TABLE daily_use (
	day INTEGER NOT NULL, 
	user TEXT NOT NULL, 
	app TEXT NOT NULL, 
	cpu BIGINT NOT NULL, 
	gpu BIGINT NOT NULL, 
	memory DOUBLE NOT NULL, 
	jobs INTEGER NOT NULL, 
	cpu_time DOUBLE NOT NULL, 
	CONSTRAINT daily_use_key PRIMARY KEY (day, user, app)
);
INSERT INTO "daily_use" VALUES(0,'ada','',0,0,0.0,1,0.0);
CREATE TABLE deliveries (
	id TEXT NOT NULL, 
	number BIGINT NOT NULL, 
	user TEXT, 
	url TEXT NOT NULL, 
	receiver TEXT NOT NULL, 
	due DOUBLE NOT NULL, 
	tries INTEGER NOT NULL, 
	body TEXT, 
	CONSTRAINT deliveries_key PRIMARY KEY (id), 
	CONSTRAINT deliveries_to_submissions FOREIGN KEY(number) REFERENCES submissions (number)
);
CREATE TABLE drains (
	node TEXT NOT NULL, 
	"by" TEXT NOT NULL, 
	since DOUBLE NOT NULL, 
	deadline DOUBLE, 
	note TEXT, 
	CONSTRAINT drains_key PRIMARY KEY (node)
);
CREATE TABLE environments (
	digest TEXT NOT NULL, 
	variables JSON NOT NULL, 
	CONSTRAINT environments_key PRIMARY KEY (digest)
);
INSERT INTO "environments" VALUES('1ffee5b634b5a0b4df5f52d911037e07a4edf0da1a3da886ffb44e1fb4ed4839','{"A": "1"}');
CREATE TABLE events (
	id INTEGER NOT NULL, 
	number BIGINT NOT NULL, 
	task INTEGER NOT NULL, 
	at DOUBLE NOT NULL, 
	kind TEXT NOT NULL, 
	state TEXT NOT NULL, 
	reason JSON NOT NULL, 
	CONSTRAINT events_key PRIMARY KEY (id), 
	CONSTRAINT events_to_submissions FOREIGN KEY(number) REFERENCES submissions (number)
);
INSERT INTO "events" VALUES(1,1,-1,10.0,'submitted','pending','{"code": "submitted", "message": "ada submitted it with 1 CPU and 1Mi of memory.", "details": {}}');
INSERT INTO "events" VALUES(2,1,-1,10.0,'started','running','{"code": "running", "message": "Attempt 1 started on a.", "details": {"attempt": 1, "node": "a", "controller": "local", "gpus": []}}');
CREATE TABLE jobs (
	number BIGINT NOT NULL, 
	task INTEGER NOT NULL, 
	user TEXT NOT NULL, 
	name TEXT NOT NULL, 
	cpu BIGINT NOT NULL, 
	memory BIGINT NOT NULL, 
	gpu INTEGER NOT NULL, 
	gpu_model TEXT, 
	place JSON, 
	slots INTEGER NOT NULL, 
	nodes INTEGER NOT NULL, 
	pool TEXT, 
	fallback BOOLEAN, 
	cpu_limit BIGINT, 
	memory_limit BIGINT, 
	app TEXT, 
	app_version TEXT, 
	profile TEXT, 
	image TEXT, 
	pull_policy TEXT, 
	time_limit DOUBLE, 
	priority TEXT NOT NULL, 
	preempt TEXT NOT NULL, 
	retries INTEGER NOT NULL, 
	state TEXT NOT NULL, 
	reason JSON, 
	attempt INTEGER, 
	holds JSON, 
	claim JSON, 
	submitted DOUBLE NOT NULL, 
	started DOUBLE, 
	finished DOUBLE, 
	exit_code INTEGER, 
	cpu_time DOUBLE, 
	peak_memory BIGINT, 
	waiting_since DOUBLE, 
	waited DOUBLE NOT NULL, 
	passed_over BOOLEAN NOT NULL, 
	paused BOOLEAN NOT NULL, 
	not_before DOUBLE, 
	failures INTEGER NOT NULL, 
	preemptions INTEGER NOT NULL, 
	doublings INTEGER NOT NULL, 
	replica JSON, 
	setback JSON, 
	verdict JSON, 
	CONSTRAINT jobs_key PRIMARY KEY (number, task), 
	CONSTRAINT jobs_end_is_dated CHECK ((finished IS NOT NULL) = (state IN ('succeeded', 'failed', 'cancelled'))), 
	CONSTRAINT jobs_ask_for_something CHECK (cpu > 0 AND memory > 0 AND gpu >= 0), 
	CONSTRAINT jobs_finished_is_not_queued CHECK (finished IS NULL OR waiting_since IS NULL), 
	CONSTRAINT jobs_to_submissions FOREIGN KEY(number) REFERENCES submissions (number)
);
INSERT INTO "jobs" VALUES(1,-1,'bo','é',7,1099511627776,500,'T4','{"pools": [{"pool": "q", "numerator": 35, "denominator": 36, "level": 37}], "node_type": "large", "labels": {"k": "v"}, "dedicated": true, "needs": [], "housekeeping": true, "node": "a"}',32,33,'q',0,38,4398046511104,'app','1.0','profile','image','Always',8.5,'high','freeze',9,'stopping','{"code": "c", "message": "\udcff", "details": {"k": [1]}}',2,'{"a": {"sequence": 16, "promised": true, "devices": [1], "lets_frozen_by": true}}','{"sequence": 21, "quotas": [["group:g", "gpu"]]}',10.25,11.0,NULL,12,13.0,2199023255552,14.0,15.0,1,1,17.0,18,19,20,'{"service": 24, "cost": 27, "protected": true, "since": 28, "passed": true, "failed_checks": 29, "problem": "p", "broken": "b", "check": {"failures": 25, "start_within": 26}, "leaving": {"reason": {"code": "l", "message": "m", "details": {}}, "for_the_count": true}, "leases": {"\u00e9": 23}, "yielding": {"code": "y", "message": "m", "details": {}}}','{"times": 34, "reason": {"code": "s", "message": "m", "details": {}}}','{"fate": "fail", "reason": {"code": "v", "message": "m", "details": {}}}');
CREATE TABLE leadership (
	only BOOLEAN NOT NULL, 
	epoch INTEGER NOT NULL, 
	leader TEXT NOT NULL, 
	process TEXT NOT NULL, 
	expires DOUBLE NOT NULL, 
	CONSTRAINT leadership_key PRIMARY KEY (only), 
	CONSTRAINT leadership_has_one_row CHECK ("only")
);
CREATE TABLE levels (
	step INTEGER NOT NULL, 
	start BIGINT NOT NULL, 
	seconds DOUBLE NOT NULL, 
	offered_cpu DOUBLE NOT NULL, 
	offered_memory DOUBLE NOT NULL, 
	offered_gpu DOUBLE NOT NULL, 
	held_cpu DOUBLE NOT NULL, 
	held_memory DOUBLE NOT NULL, 
	held_gpu DOUBLE NOT NULL, 
	held_jobs DOUBLE NOT NULL, 
	waiting_cpu DOUBLE NOT NULL, 
	waiting_memory DOUBLE NOT NULL, 
	waiting_gpu DOUBLE NOT NULL, 
	waiting_jobs DOUBLE NOT NULL, 
	CONSTRAINT levels_key PRIMARY KEY (step, start)
);
CREATE TABLE lost_numbers (
	first BIGINT NOT NULL, 
	last BIGINT NOT NULL, 
	CONSTRAINT lost_numbers_key PRIMARY KEY (first)
);
CREATE TABLE namespaces (
	backend TEXT NOT NULL, 
	namespace TEXT NOT NULL, 
	CONSTRAINT namespaces_key PRIMARY KEY (backend)
);
CREATE TABLE policies (
	version INTEGER NOT NULL, 
	text TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	"by" TEXT NOT NULL, 
	source TEXT NOT NULL, 
	changes JSON NOT NULL, 
	CONSTRAINT policies_key PRIMARY KEY (version)
);
CREATE TABLE policy_readers (
	user TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	CONSTRAINT policy_readers_key PRIMARY KEY (user)
);
CREATE TABLE project_runs (
	owner TEXT NOT NULL, 
	name TEXT NOT NULL, 
	user TEXT NOT NULL, 
	started DOUBLE NOT NULL, 
	jobs JSON NOT NULL, 
	services JSON NOT NULL, 
	CONSTRAINT project_runs_key PRIMARY KEY (owner, name, user)
);
CREATE TABLE projects (
	owner TEXT NOT NULL, 
	name TEXT NOT NULL, 
	description JSON NOT NULL, 
	steps JSON NOT NULL, 
	shared_with JSON NOT NULL, 
	updated DOUBLE NOT NULL, 
	CONSTRAINT projects_key PRIMARY KEY (owner, name)
);
CREATE TABLE raises (
	number BIGINT NOT NULL, 
	node_type TEXT NOT NULL, 
	since DOUBLE NOT NULL, 
	known JSON NOT NULL, 
	cpu BIGINT NOT NULL, 
	memory BIGINT NOT NULL, 
	gpu INTEGER NOT NULL, 
	overdue BOOLEAN NOT NULL, 
	CONSTRAINT raises_key PRIMARY KEY (number)
);
CREATE TABLE retention_marks (
	kind TEXT NOT NULL, 
	mark BIGINT NOT NULL, 
	CONSTRAINT retention_marks_key PRIMARY KEY (kind)
);
CREATE TABLE servers (
	name TEXT NOT NULL, 
	home_id TEXT NOT NULL, 
	peer_host TEXT NOT NULL, 
	peer_port INTEGER NOT NULL, 
	url TEXT NOT NULL, 
	clusters JSON NOT NULL, 
	process TEXT NOT NULL, 
	alive_until DOUBLE NOT NULL, 
	CONSTRAINT servers_key PRIMARY KEY (name)
);
CREATE TABLE services (
	id INTEGER NOT NULL, 
	owner TEXT NOT NULL, 
	name TEXT NOT NULL, 
	revision BIGINT NOT NULL, 
	terms JSON NOT NULL, 
	health JSON, 
	listen TEXT, 
	tie_break TEXT NOT NULL, 
	autoscale JSON, 
	idle_timeout DOUBLE, 
	shared_with JSON NOT NULL, 
	started DOUBLE NOT NULL, 
	wanted INTEGER NOT NULL, 
	stopped JSON, 
	is_over BOOLEAN NOT NULL, 
	next_task INTEGER NOT NULL, 
	deadline DOUBLE, 
	rollout_deadline DOUBLE, 
	floor INTEGER NOT NULL, 
	demand DOUBLE, 
	lull JSON, 
	manual_until DOUBLE, 
	last_wanted INTEGER NOT NULL, 
	CONSTRAINT services_key PRIMARY KEY (id), 
	CONSTRAINT services_count_is_not_negative CHECK (wanted >= 0), 
	CONSTRAINT services_to_submissions FOREIGN KEY(revision) REFERENCES submissions (number), 
	CONSTRAINT one_service_per_name UNIQUE (name, owner)
);
INSERT INTO "services" VALUES(1,'ada','é',1,'{"name": "\u00e9", "time_limit": 8.5, "retries": 0, "cpu_limit": null, "memory_limit": null, "app": "a", "app_version": null, "profile": "p", "image": null, "pull_policy": null, "nodes": 1, "pool": null, "fallback": null, "cpu": 7, "memory": 1099511627776, "gpu": 500, "gpu_model": "T4", "place": null, "slots": 0, "priority": "high", "preempt": "requeue"}','{"failures": 8, "start_within": 9}','port','oldest','{"least": 2, "most": 3, "per_replica": 4, "busy_share": 0.5, "cooldown": 6}',7.0,'["user:bo"]',10.0,11,'{"code": "idle", "message": "m", "details": {"k": 1}}',1,12,13.0,14.0,15,16.5,'{"since": 17, "peak": 18}',19.0,20);
CREATE TABLE sessions (
	digest TEXT NOT NULL, 
	is_link BOOLEAN NOT NULL, 
	expires DOUBLE NOT NULL, 
	user TEXT NOT NULL, 
	really TEXT, 
	vouched_by TEXT, 
	token TEXT, 
	identity TEXT, 
	CONSTRAINT sessions_key PRIMARY KEY (digest)
);
CREATE TABLE signing_keys (
	purpose TEXT NOT NULL, 
	secret TEXT NOT NULL, 
	CONSTRAINT signing_keys_key PRIMARY KEY (purpose)
);
CREATE TABLE submissions (
	number INTEGER NOT NULL, 
	user TEXT NOT NULL, 
	command JSON NOT NULL, 
	directory JSON NOT NULL, 
	environment TEXT NOT NULL, 
	is_array BOOLEAN NOT NULL, 
	task_limit INTEGER, 
	"after" JSON NOT NULL, 
	unmet JSON NOT NULL, 
	idempotency_key TEXT, 
	fingerprint TEXT, 
	asked JSON, 
	webhook TEXT, 
	service BIGINT, 
	came_up BOOLEAN, 
	recipe JSON, 
	listen TEXT, 
	CONSTRAINT submissions_key PRIMARY KEY (number), 
	CONSTRAINT submissions_to_environments FOREIGN KEY(environment) REFERENCES environments (digest), 
	CONSTRAINT one_submission_per_key UNIQUE (user, idempotency_key)
);
INSERT INTO "submissions" VALUES(1,'ada','["run", "\udcff"]','"/data"','1ffee5b634b5a0b4df5f52d911037e07a4edf0da1a3da886ffb44e1fb4ed4839',0,NULL,'[]','[]',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE tokens (
	id TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	user TEXT NOT NULL, 
	name TEXT, 
	created DOUBLE NOT NULL, 
	expires DOUBLE, 
	revoked DOUBLE, 
	made_by TEXT, 
	identity TEXT, 
	CONSTRAINT tokens_key PRIMARY KEY (id), 
	CONSTRAINT one_token_per_digest UNIQUE (digest)
);
CREATE TABLE usage (
	account TEXT NOT NULL, 
	value DOUBLE NOT NULL, 
	at DOUBLE NOT NULL, 
	CONSTRAINT usage_key PRIMARY KEY (account)
);
INSERT INTO "usage" VALUES('ada',0.0,10.0);
CREATE INDEX revisions_of_a_service ON submissions (service) WHERE service IS NOT NULL;
CREATE INDEX deliveries_in_turn ON deliveries (receiver, due);
CREATE INDEX deliveries_without_a_body ON deliveries (number) WHERE body IS NULL;
CREATE INDEX jobs_in_a_state ON jobs (state, number, task);
CREATE INDEX jobs_not_yet_queued ON jobs (state, waiting_since) WHERE state = 'pending' AND waiting_since IS NULL AND (nodes = 1 OR task = 0);
CREATE INDEX jobs_of_a_user ON jobs (user, number);
CREATE INDEX jobs_by_their_end ON jobs (finished, number, task) WHERE finished IS NOT NULL;
CREATE INDEX jobs_of_an_app ON jobs (app, number) WHERE app IS NOT NULL;
CREATE INDEX unfinished_jobs ON jobs (number, task) WHERE finished IS NULL;
CREATE INDEX events_of_a_job ON events (number, task);
CREATE UNIQUE INDEX one_live_attempt ON attempts (number, task) WHERE ended IS NULL;
CREATE INDEX submissions_with_an_environment ON submissions (environment);
COMMIT;
