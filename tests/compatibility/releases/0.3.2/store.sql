BEGIN TRANSACTION;
CREATE TABLE advice (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	job_key TEXT NOT NULL, 
	job_id TEXT NOT NULL, 
	user TEXT NOT NULL, 
	attempt INTEGER NOT NULL, 
	slot TEXT, 
	action TEXT NOT NULL, 
	category TEXT NOT NULL, 
	rule TEXT NOT NULL, 
	status TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	record JSON NOT NULL, 
	FOREIGN KEY(job_key) REFERENCES jobs ("key") ON DELETE CASCADE, 
	CONSTRAINT one_advice_per_slot UNIQUE (job_key, attempt, slot)
);
INSERT INTO "advice" VALUES(1,'simulated/1@1800000000','1','user',0,'restart','restart','gpu_hardware','default','converged',1800000080.14,'{"id": 1, "cluster": "simulated", "job_key": "simulated/1@1800000000", "job_id": "1", "user": "user", "attempt": 0, "submitted_at": 1800000000.0, "job_ended": true, "mode": "act", "status": "converged", "plan": {"action": "restart", "category": "gpu_hardware", "reason": "A GPU had an uncorrectable memory error (rank 0 on n2). Restart at once. Excluding n2.", "rule": "default", "exclude_nodes": ["n2"], "passing_nodes": [], "lifted_nodes": [], "delay": 0.0, "cancel": false, "successors": [], "dependents": [], "before_start": false, "unchecked_nodes": [], "method": "requeue", "signal": "", "hold": 0.0}, "created_at": 1800000080.14, "expires_at": 1800000406.04, "diagnosis": {"category": "gpu_hardware", "confidence": 0.8, "summary": "A GPU had an uncorrectable memory error (rank 0 on n2).", "next_step": "Restart on other nodes, and have the GPU checked.", "signature": "ecc-uncorrectable", "evidence": [{"line": 45, "text": "RuntimeError: CUDA error: uncorrectable ECC error encountered", "source": "log"}, {"line": 46, "text": "srun: error: n2: task 0: Exited with exit code 1", "source": "log"}], "suspect_nodes": ["n2"], "origin_nodes": ["n2"], "suspect_ranks": [0], "blocked_ranks": [], "last_step": 37, "interrupted": false, "notes": [], "dumps": null, "second_opinion": null, "after_training": false, "guess": false, "stopped_on_request": false, "cancelled_in_slurm": [], "planned": false, "last_position": null, "uncaught": false, "training_end": null}, "outcome": "Requeued as attempt 1.", "checks": [{"name": "opt-in", "passed": true, "detail": "opted in by its comment"}, {"name": "mode", "passed": true, "detail": "the mode is act"}, {"name": "routing", "passed": true, "detail": "the job is this controller''s"}, {"name": "ownership", "passed": true, "detail": "it may manage the jobs of user"}, {"name": "attempt", "passed": true, "detail": "it is attempt 0, as expected"}, {"name": "state", "passed": true, "detail": "it ended FAILED"}, {"name": "expiry", "passed": true, "detail": "it has not expired"}, {"name": "acknowledgement", "passed": true, "detail": "given by operator"}, {"name": "pause", "passed": true, "detail": "not paused"}, {"name": "lease", "passed": true, "detail": "this controller holds the store"}, {"name": "backend", "passed": true, "detail": "the scheduler backend can act"}], "acknowledged_by": "operator", "covered_by": "operator", "called_at": 1800000106.16, "calls": 1, "finished_at": 1800000108.18, "launch": 0, "relaunch": null}');
INSERT INTO "advice" VALUES(2,'simulated/2@1800000000','2','user',0,'stop','stop','user_error','cause','observed',1800000080.14,'{"id": 0, "cluster": "simulated", "job_key": "simulated/2@1800000000", "job_id": "2", "user": "user", "attempt": 0, "submitted_at": 1800000000.0, "job_ended": true, "mode": "act", "status": "observed", "plan": {"action": "stop", "category": "user_error", "reason": "The program raised KeyError. Not restarted: it would fail the same way again.", "rule": "cause", "exclude_nodes": [], "passing_nodes": [], "lifted_nodes": [], "delay": 0.0, "cancel": false, "successors": [], "dependents": [], "before_start": false, "unchecked_nodes": [], "method": "requeue", "signal": "", "hold": 0.0}, "created_at": 1800000080.14, "expires_at": 1800000380.14, "diagnosis": {"category": "user_error", "confidence": 0.8, "summary": "The program raised KeyError.", "next_step": "Fix the error before the job runs again.", "signature": "programming-error:KeyError:00000000", "evidence": [{"line": 47, "text": "KeyError: 1", "source": "log"}], "suspect_nodes": [], "origin_nodes": [], "suspect_ranks": [], "blocked_ranks": [], "last_step": 37, "interrupted": false, "notes": [], "dumps": null, "second_opinion": null, "after_training": false, "guess": false, "stopped_on_request": false, "cancelled_in_slurm": [], "planned": false, "last_position": null, "uncaught": true, "training_end": null}, "outcome": "", "checks": [], "acknowledged_by": null, "covered_by": null, "called_at": null, "calls": 0, "finished_at": 1800000080.14, "launch": 0, "relaunch": null}');
INSERT INTO "advice" VALUES(3,'simulated/3@1800000000','3','user',0,'stop','handover','gpu_hardware','successor','converged',1800000122.04,'{"id": 3, "cluster": "simulated", "job_key": "simulated/3@1800000000", "job_id": "3", "user": "user", "attempt": 0, "submitted_at": 1800000000.0, "job_ended": true, "mode": "act", "status": "converged", "plan": {"action": "handover", "category": "gpu_hardware", "reason": "A GPU had an uncorrectable memory error (rank 0 on n6). Not restarted: job 7 has taken over. Pending successors that are watched in act mode are to exclude n6.", "rule": "successor", "exclude_nodes": ["n6"], "passing_nodes": [], "lifted_nodes": [], "delay": 0.0, "cancel": false, "successors": ["7"], "dependents": [], "before_start": false, "unchecked_nodes": [], "method": "requeue", "signal": "", "hold": 0.0}, "created_at": 1800000122.04, "expires_at": 1800000450.0, "diagnosis": {"category": "gpu_hardware", "confidence": 0.8, "summary": "A GPU had an uncorrectable memory error (rank 0 on n6).", "next_step": "Restart on other nodes, and have the GPU checked.", "signature": "ecc-uncorrectable", "evidence": [{"line": 73, "text": "RuntimeError: CUDA error: uncorrectable ECC error encountered", "source": "log"}, {"line": 74, "text": "srun: error: n6: task 0: Exited with exit code 1", "source": "log"}], "suspect_nodes": ["n6"], "origin_nodes": ["n6"], "suspect_ranks": [0], "blocked_ranks": [], "last_step": 60, "interrupted": false, "notes": [], "dumps": null, "second_opinion": null, "after_training": false, "guess": false, "stopped_on_request": false, "cancelled_in_slurm": [], "planned": false, "last_position": null, "uncaught": false, "training_end": null}, "outcome": "The exclusions were passed on.", "checks": [{"name": "opt-in", "passed": true, "detail": "opted in by its comment"}, {"name": "mode", "passed": true, "detail": "the mode is act"}, {"name": "routing", "passed": true, "detail": "the job is this controller''s"}, {"name": "ownership", "passed": true, "detail": "it may manage the jobs of user"}, {"name": "attempt", "passed": true, "detail": "it is attempt 0, as expected"}, {"name": "state", "passed": true, "detail": "it ended FAILED"}, {"name": "expiry", "passed": true, "detail": "it has not expired"}, {"name": "acknowledgement", "passed": true, "detail": "given by operator"}, {"name": "pause", "passed": true, "detail": "not paused"}, {"name": "lease", "passed": true, "detail": "this controller holds the store"}, {"name": "backend", "passed": true, "detail": "the scheduler backend can act"}], "acknowledged_by": "operator", "covered_by": "operator", "called_at": 1800000150.16, "calls": 1, "finished_at": 1800000150.38, "launch": 0, "relaunch": null}');
INSERT INTO "advice" VALUES(4,'simulated/4@1800000000','4','user',0,'hang@192.0','notify','hang','alarm','observed',1800000198.041,'{"id": 0, "cluster": "simulated", "job_key": "simulated/4@1800000000", "job_id": "4", "user": "user", "attempt": 0, "submitted_at": 1800000000.0, "job_ended": false, "mode": "act", "status": "observed", "plan": {"action": "notify", "category": "hang", "reason": "No progress for 2 min at step 37 (the limit is 2 min). A restart will be considered if it stays silent for another 9 min.", "rule": "alarm", "exclude_nodes": [], "passing_nodes": [], "lifted_nodes": [], "delay": 0.0, "cancel": false, "successors": [], "dependents": [], "before_start": false, "unchecked_nodes": [], "method": "requeue", "signal": "", "hold": 0.0}, "created_at": 1800000198.041, "expires_at": 1800000498.041, "diagnosis": {"category": "hang", "confidence": 0.8, "summary": "No progress for 2 min at step 37 (the limit is 2 min).", "next_step": "", "signature": "hang", "evidence": [], "suspect_nodes": [], "origin_nodes": [], "suspect_ranks": [], "blocked_ranks": [], "last_step": 37, "interrupted": false, "notes": [], "dumps": null, "second_opinion": null, "after_training": false, "guess": false, "stopped_on_request": false, "cancelled_in_slurm": [], "planned": false, "last_position": null, "uncaught": false, "training_end": null}, "outcome": "", "checks": [], "acknowledged_by": null, "covered_by": null, "called_at": null, "calls": 0, "finished_at": 1800000198.041, "launch": 0, "relaunch": null}');
INSERT INTO "advice" VALUES(5,'simulated/4@1800000000','4','user',0,'restart','restart','process_crash','default','rejected',1800000242.04,'{"id": 5, "cluster": "simulated", "job_key": "simulated/4@1800000000", "job_id": "4", "user": "user", "attempt": 0, "submitted_at": 1800000000.0, "job_ended": true, "mode": "act", "status": "rejected", "plan": {"action": "restart", "category": "process_crash", "reason": "The job ended with exit code 2; no cause is known. Restart at once.", "rule": "default", "exclude_nodes": [], "passing_nodes": [], "lifted_nodes": [], "delay": 0.0, "cancel": false, "successors": [], "dependents": [], "before_start": false, "unchecked_nodes": [], "method": "requeue", "signal": "", "hold": 0.0}, "created_at": 1800000242.04, "expires_at": 1800000542.04, "diagnosis": {"category": "process_crash", "confidence": 0.8, "summary": "The job ended with exit code 2; no cause is known.", "next_step": "", "signature": "FAILED:2:0", "evidence": [{"line": null, "text": "FAILED, exit code 2:0", "source": "Slurm"}], "suspect_nodes": [], "origin_nodes": [], "suspect_ranks": [], "blocked_ranks": [], "last_step": 37, "interrupted": false, "notes": [], "dumps": null, "second_opinion": null, "after_training": false, "guess": false, "stopped_on_request": false, "cancelled_in_slurm": [], "planned": false, "last_position": null, "uncaught": false, "training_end": null}, "outcome": "Rejected by operator.", "checks": [{"name": "opt-in", "passed": true, "detail": "opted in by its comment"}, {"name": "mode", "passed": true, "detail": "the mode is act"}, {"name": "routing", "passed": true, "detail": "the job is this controller''s"}, {"name": "ownership", "passed": true, "detail": "it may manage the jobs of user"}, {"name": "attempt", "passed": true, "detail": "it is attempt 0, as expected"}, {"name": "state", "passed": true, "detail": "it ended FAILED"}, {"name": "expiry", "passed": true, "detail": "it has not expired"}, {"name": "acknowledgement", "passed": false, "detail": "no operator has acknowledged it"}, {"name": "pause", "passed": true, "detail": "not paused"}, {"name": "lease", "passed": true, "detail": "this controller holds the store"}, {"name": "backend", "passed": true, "detail": "the scheduler backend can act"}], "acknowledged_by": null, "covered_by": null, "called_at": null, "calls": 0, "finished_at": 1800000290.0, "launch": 0, "relaunch": null}');
INSERT INTO "advice" VALUES(6,'simulated/8@1800000000','8','user',0,'release','release','none','workflow','rejected',1800000318.02,'{"id": 6, "cluster": "simulated", "job_key": "simulated/8@1800000000", "job_id": "8", "user": "user", "attempt": 0, "submitted_at": 1800000000.0, "job_ended": false, "mode": "act", "status": "rejected", "plan": {"action": "release", "category": "none", "reason": "Its parents have completed: 6.", "rule": "workflow", "exclude_nodes": [], "passing_nodes": [], "lifted_nodes": [], "delay": 0.0, "cancel": false, "successors": [], "dependents": [], "before_start": false, "unchecked_nodes": [], "method": "requeue", "signal": "", "hold": 0.0}, "created_at": 1800000318.02, "expires_at": 1800000618.02, "diagnosis": null, "outcome": "Rejected by operator.", "checks": [{"name": "opt-in", "passed": true, "detail": "opted in by its comment"}, {"name": "mode", "passed": true, "detail": "the mode is act"}, {"name": "routing", "passed": true, "detail": "the job is this controller''s"}, {"name": "ownership", "passed": true, "detail": "it may manage the jobs of user"}, {"name": "attempt", "passed": true, "detail": "it is attempt 0, as expected"}, {"name": "state", "passed": true, "detail": "it is held"}, {"name": "expiry", "passed": true, "detail": "it has not expired"}, {"name": "acknowledgement", "passed": false, "detail": "no operator has acknowledged it"}, {"name": "pause", "passed": true, "detail": "not paused"}, {"name": "lease", "passed": true, "detail": "this controller holds the store"}, {"name": "backend", "passed": true, "detail": "the scheduler backend can act"}], "acknowledged_by": null, "covered_by": null, "called_at": null, "calls": 0, "finished_at": 1800000375.0, "launch": 0, "relaunch": null}');
INSERT INTO "advice" VALUES(7,'simulated/9@1800000395','9','user',0,NULL,'restart','gpu_hardware','default','converged',1800000470.065,'{"id": 7, "cluster": "simulated", "job_key": "simulated/9@1800000395", "job_id": "9", "user": "user", "attempt": 0, "submitted_at": 1800000395.0, "job_ended": false, "mode": "act", "status": "converged", "plan": {"action": "restart", "category": "gpu_hardware", "reason": "A GPU had an uncorrectable memory error (rank 0 on n3). Restart at once. It keeps its allocation, with n5 in place of n3; if that fails, it is requeued.", "rule": "default", "exclude_nodes": ["n3"], "passing_nodes": [], "lifted_nodes": [], "delay": 0.0, "cancel": false, "successors": [], "dependents": [], "before_start": false, "unchecked_nodes": [], "method": "in_place", "signal": "", "hold": 0.0}, "created_at": 1800000470.065, "expires_at": 1800000798.14, "diagnosis": {"category": "gpu_hardware", "confidence": 0.8, "summary": "A GPU had an uncorrectable memory error (rank 0 on n3).", "next_step": "Restart on other nodes, and have the GPU checked.", "signature": "ecc-uncorrectable", "evidence": [{"line": 47, "text": "RuntimeError: CUDA error: uncorrectable ECC error encountered", "source": "log"}, {"line": 48, "text": "srun: error: n3: task 0: Exited with exit code 1", "source": "log"}], "suspect_nodes": ["n3"], "origin_nodes": ["n3"], "suspect_ranks": [0], "blocked_ranks": [], "last_step": 38, "interrupted": false, "notes": [], "dumps": null, "second_opinion": null, "after_training": false, "guess": false, "stopped_on_request": false, "cancelled_in_slurm": [], "planned": false, "last_position": null, "uncaught": false, "training_end": null}, "outcome": "Restarted in place as launch 1, with n5 in place of n3.", "checks": [{"name": "opt-in", "passed": true, "detail": "opted in by its comment"}, {"name": "mode", "passed": true, "detail": "the mode is act"}, {"name": "routing", "passed": true, "detail": "the job is this controller''s"}, {"name": "ownership", "passed": true, "detail": "it may manage the jobs of user"}, {"name": "attempt", "passed": true, "detail": "it is attempt 0, as expected"}, {"name": "state", "passed": true, "detail": "it is still stuck"}, {"name": "expiry", "passed": true, "detail": "it has not expired"}, {"name": "acknowledgement", "passed": true, "detail": "given by operator"}, {"name": "pause", "passed": true, "detail": "not paused"}, {"name": "lease", "passed": true, "detail": "this controller holds the store"}, {"name": "backend", "passed": true, "detail": "the scheduler backend can act"}], "acknowledged_by": "operator", "covered_by": "operator", "called_at": 1800000498.26, "calls": 1, "finished_at": 1800000499.038, "launch": 0, "relaunch": null}');
INSERT INTO "advice" VALUES(8,'simulated/10@1800000395','10','user',0,'requeued','notify','gpu_hardware','requeued-by-others','observed',1800000520.02,'{"id": 0, "cluster": "simulated", "job_key": "simulated/10@1800000395", "job_id": "10", "user": "user", "attempt": 0, "submitted_at": 1800000516.0, "job_ended": false, "mode": "act", "status": "observed", "plan": {"action": "notify", "category": "gpu_hardware", "reason": "A GPU had an uncorrectable memory error (rank 0 on n4). Slurm, the job itself or a person has requeued it. That counts as a restart, and is not repeated.", "rule": "requeued-by-others", "exclude_nodes": [], "passing_nodes": [], "lifted_nodes": [], "delay": 0.0, "cancel": false, "successors": [], "dependents": [], "before_start": false, "unchecked_nodes": [], "method": "requeue", "signal": "", "hold": 0.0}, "created_at": 1800000520.02, "expires_at": 1800000820.02, "diagnosis": {"category": "gpu_hardware", "confidence": 0.8, "summary": "A GPU had an uncorrectable memory error (rank 0 on n4).", "next_step": "Restart on other nodes, and have the GPU checked.", "signature": "ecc-uncorrectable", "evidence": [{"line": 73, "text": "RuntimeError: CUDA error: uncorrectable ECC error encountered", "source": "log"}, {"line": 74, "text": "srun: error: n4: task 0: Exited with exit code 1", "source": "log"}], "suspect_nodes": ["n4"], "origin_nodes": ["n4"], "suspect_ranks": [0], "blocked_ranks": [], "last_step": 60, "interrupted": false, "notes": [], "dumps": null, "second_opinion": null, "after_training": false, "guess": false, "stopped_on_request": false, "cancelled_in_slurm": [], "planned": false, "last_position": null, "uncaught": false, "training_end": null}, "outcome": "", "checks": [], "acknowledged_by": null, "covered_by": null, "called_at": null, "calls": 0, "finished_at": 1800000520.02, "launch": 0, "relaunch": null}');
INSERT INTO "advice" VALUES(9,'simulated/10@1800000395','10','user',1,'requeued:exclude','exclude','gpu_hardware','requeued-by-others','converged',1800000520.02,'{"id": 9, "cluster": "simulated", "job_key": "simulated/10@1800000395", "job_id": "10", "user": "user", "attempt": 1, "submitted_at": 1800000516.0, "job_ended": false, "mode": "act", "status": "converged", "plan": {"action": "exclude", "category": "gpu_hardware", "reason": "A GPU had an uncorrectable memory error (rank 0 on n4). It has been requeued already. Excluding n4.", "rule": "requeued-by-others", "exclude_nodes": ["n4"], "passing_nodes": [], "lifted_nodes": [], "delay": null, "cancel": false, "successors": [], "dependents": [], "before_start": true, "unchecked_nodes": [], "method": "requeue", "signal": "", "hold": 0.0}, "created_at": 1800000520.02, "expires_at": 1800000846.0, "diagnosis": {"category": "gpu_hardware", "confidence": 0.8, "summary": "A GPU had an uncorrectable memory error (rank 0 on n4).", "next_step": "Restart on other nodes, and have the GPU checked.", "signature": "ecc-uncorrectable", "evidence": [{"line": 73, "text": "RuntimeError: CUDA error: uncorrectable ECC error encountered", "source": "log"}, {"line": 74, "text": "srun: error: n4: task 0: Exited with exit code 1", "source": "log"}], "suspect_nodes": ["n4"], "origin_nodes": ["n4"], "suspect_ranks": [0], "blocked_ranks": [], "last_step": 60, "interrupted": false, "notes": [], "dumps": null, "second_opinion": null, "after_training": false, "guess": false, "stopped_on_request": false, "cancelled_in_slurm": [], "planned": false, "last_position": null, "uncaught": false, "training_end": null}, "outcome": "Updated attempt 1.", "checks": [{"name": "opt-in", "passed": true, "detail": "opted in by its comment"}, {"name": "mode", "passed": true, "detail": "the mode is act"}, {"name": "routing", "passed": true, "detail": "the job is this controller''s"}, {"name": "ownership", "passed": true, "detail": "it may manage the jobs of user"}, {"name": "attempt", "passed": true, "detail": "it is attempt 1, as expected"}, {"name": "state", "passed": true, "detail": "it waits"}, {"name": "expiry", "passed": true, "detail": "it has not expired"}, {"name": "acknowledgement", "passed": true, "detail": "given by operator"}, {"name": "pause", "passed": true, "detail": "not paused"}, {"name": "lease", "passed": true, "detail": "this controller holds the store"}, {"name": "backend", "passed": true, "detail": "the scheduler backend can act"}], "acknowledged_by": "operator", "covered_by": "operator", "called_at": 1800000546.14, "calls": 1, "finished_at": 1800000546.26, "launch": 0, "relaunch": null}');
INSERT INTO "advice" VALUES(10,'simulated/11@1800000560','11','user',0,'checkpoint:0:limit:170','checkpoint','time_limit','checkpoint-signal','rejected',1800000634.14,'{"id": 10, "cluster": "simulated", "job_key": "simulated/11@1800000560", "job_id": "11", "user": "user", "attempt": 0, "submitted_at": 1800000560.0, "job_ended": false, "mode": "act", "status": "rejected", "plan": {"action": "checkpoint", "category": "time_limit", "reason": "The job came within 98 s of its time limit. Ask its ranks for a checkpoint with SIGTERM, then restart it.", "rule": "checkpoint-signal", "exclude_nodes": [], "passing_nodes": [], "lifted_nodes": [], "delay": 0.0, "cancel": false, "successors": [], "dependents": [], "before_start": false, "unchecked_nodes": [], "method": "requeue", "signal": "TERM", "hold": 0.0}, "created_at": 1800000634.14, "expires_at": 1800000934.14, "diagnosis": {"category": "time_limit", "confidence": 1.0, "summary": "The job came within 98 s of its time limit.", "next_step": "", "signature": "checkpoint-signal", "evidence": [], "suspect_nodes": [], "origin_nodes": [], "suspect_ranks": [], "blocked_ranks": [], "last_step": null, "interrupted": false, "notes": [], "dumps": null, "second_opinion": null, "after_training": false, "guess": false, "stopped_on_request": false, "cancelled_in_slurm": [], "planned": false, "last_position": null, "uncaught": false, "training_end": null}, "outcome": "Rejected by operator.", "checks": [{"name": "opt-in", "passed": true, "detail": "opted in by its comment"}, {"name": "mode", "passed": true, "detail": "the mode is act"}, {"name": "routing", "passed": true, "detail": "the job is this controller''s"}, {"name": "ownership", "passed": true, "detail": "it may manage the jobs of user"}, {"name": "attempt", "passed": true, "detail": "it is attempt 0, as expected"}, {"name": "state", "passed": true, "detail": "it is training"}, {"name": "expiry", "passed": true, "detail": "it has not expired"}, {"name": "acknowledgement", "passed": false, "detail": "no operator has acknowledged it"}, {"name": "pause", "passed": true, "detail": "not paused"}, {"name": "lease", "passed": true, "detail": "this controller holds the store"}, {"name": "backend", "passed": true, "detail": "the scheduler backend can act"}], "acknowledged_by": null, "covered_by": null, "called_at": null, "calls": 0, "finished_at": 1800000650.0, "launch": 0, "relaunch": null}');
INSERT INTO "advice" VALUES(11,'simulated/10@1800000395','10','user',1,'stop','stop','cancelled','cancelled','observed',1800000678.0,'{"id": 0, "cluster": "simulated", "job_key": "simulated/10@1800000395", "job_id": "10", "user": "user", "attempt": 1, "submitted_at": 1800000516.0, "job_ended": true, "mode": "act", "status": "observed", "plan": {"action": "stop", "category": "cancelled", "reason": "The job was cancelled. Not restarted: someone cancelled or signalled it.", "rule": "cancelled", "exclude_nodes": [], "passing_nodes": [], "lifted_nodes": [], "delay": 0.0, "cancel": false, "successors": [], "dependents": [], "before_start": false, "unchecked_nodes": [], "method": "requeue", "signal": "", "hold": 0.0}, "created_at": 1800000678.0, "expires_at": 1800000978.0, "diagnosis": {"category": "cancelled", "confidence": 0.8, "summary": "The job was cancelled.", "next_step": "", "signature": "CANCELLED:0:0", "evidence": [{"line": null, "text": "CANCELLED, exit code 0:0", "source": "Slurm"}], "suspect_nodes": [], "origin_nodes": [], "suspect_ranks": [], "blocked_ranks": [], "last_step": 77, "interrupted": true, "notes": [], "dumps": null, "second_opinion": null, "after_training": false, "guess": false, "stopped_on_request": false, "cancelled_in_slurm": [], "planned": false, "last_position": null, "uncaught": false, "training_end": null}, "outcome": "", "checks": [], "acknowledged_by": null, "covered_by": null, "called_at": null, "calls": 0, "finished_at": 1800000678.0, "launch": 0, "relaunch": null}');
INSERT INTO "advice" VALUES(12,'simulated/11@1800000560','11','user',0,'stop','stop','cancelled','cancelled','observed',1800000678.0,'{"id": 0, "cluster": "simulated", "job_key": "simulated/11@1800000560", "job_id": "11", "user": "user", "attempt": 0, "submitted_at": 1800000560.0, "job_ended": true, "mode": "act", "status": "observed", "plan": {"action": "stop", "category": "cancelled", "reason": "The job was cancelled. Not restarted: someone cancelled or signalled it.", "rule": "cancelled", "exclude_nodes": [], "passing_nodes": [], "lifted_nodes": [], "delay": 0.0, "cancel": false, "successors": [], "dependents": [], "before_start": false, "unchecked_nodes": [], "method": "requeue", "signal": "", "hold": 0.0}, "created_at": 1800000678.0, "expires_at": 1800000978.0, "diagnosis": {"category": "cancelled", "confidence": 0.8, "summary": "The job was cancelled.", "next_step": "", "signature": "CANCELLED:0:0", "evidence": [{"line": null, "text": "CANCELLED, exit code 0:0", "source": "Slurm"}], "suspect_nodes": [], "origin_nodes": [], "suspect_ranks": [], "blocked_ranks": [], "last_step": 55, "interrupted": true, "notes": [], "dumps": null, "second_opinion": null, "after_training": false, "guess": false, "stopped_on_request": false, "cancelled_in_slurm": [], "planned": false, "last_position": null, "uncaught": false, "training_end": null}, "outcome": "", "checks": [], "acknowledged_by": null, "covered_by": null, "called_at": null, "calls": 0, "finished_at": 1800000678.0, "launch": 0, "relaunch": null}');
INSERT INTO "advice" VALUES(13,'simulated/9@1800000395','9','user',0,'stop','stop','cancelled','cancelled','observed',1800000678.001,'{"id": 0, "cluster": "simulated", "job_key": "simulated/9@1800000395", "job_id": "9", "user": "user", "attempt": 0, "submitted_at": 1800000395.0, "job_ended": true, "mode": "act", "status": "observed", "plan": {"action": "stop", "category": "cancelled", "reason": "The job was cancelled. Not restarted: someone cancelled or signalled it.", "rule": "cancelled", "exclude_nodes": [], "passing_nodes": [], "lifted_nodes": [], "delay": 0.0, "cancel": false, "successors": [], "dependents": [], "before_start": false, "unchecked_nodes": [], "method": "requeue", "signal": "", "hold": 0.0}, "created_at": 1800000678.001, "expires_at": 1800000978.001, "diagnosis": {"category": "cancelled", "confidence": 0.8, "summary": "The job was cancelled.", "next_step": "", "signature": "CANCELLED:0:0", "evidence": [{"line": null, "text": "CANCELLED, exit code 0:0", "source": "Slurm"}], "suspect_nodes": [], "origin_nodes": [], "suspect_ranks": [], "blocked_ranks": [], "last_step": 121, "interrupted": true, "notes": [], "dumps": null, "second_opinion": null, "after_training": false, "guess": false, "stopped_on_request": false, "cancelled_in_slurm": [], "planned": false, "last_position": null, "uncaught": false, "training_end": null}, "outcome": "", "checks": [], "acknowledged_by": null, "covered_by": null, "called_at": null, "calls": 0, "finished_at": 1800000678.001, "launch": 1, "relaunch": null}');
INSERT INTO "advice" VALUES(14,'simulated/5@1800000000','5','user',0,'restart','restart','gpu_hardware','default','awaiting_ack',1800000746.04,'{"id": 14, "cluster": "simulated", "job_key": "simulated/5@1800000000", "job_id": "5", "user": "user", "attempt": 0, "submitted_at": 1800000000.0, "job_ended": true, "mode": "act", "status": "awaiting_ack", "plan": {"action": "restart", "category": "gpu_hardware", "reason": "A GPU had an uncorrectable memory error (rank 0 on n2). Restart at once. Excluding n2.", "rule": "default", "exclude_nodes": ["n2"], "passing_nodes": [], "lifted_nodes": [], "delay": 0.0, "cancel": false, "successors": [], "dependents": [], "before_start": false, "unchecked_nodes": [], "method": "requeue", "signal": "", "hold": 0.0}, "created_at": 1800000746.04, "expires_at": 1800001046.04, "diagnosis": {"category": "gpu_hardware", "confidence": 0.8, "summary": "A GPU had an uncorrectable memory error (rank 0 on n2).", "next_step": "Restart on other nodes, and have the GPU checked.", "signature": "ecc-uncorrectable", "evidence": [{"line": 445, "text": "RuntimeError: CUDA error: uncorrectable ECC error encountered", "source": "log"}, {"line": 446, "text": "srun: error: n2: task 0: Exited with exit code 1", "source": "log"}], "suspect_nodes": ["n2"], "origin_nodes": ["n2"], "suspect_ranks": [0], "blocked_ranks": [], "last_step": 370, "interrupted": false, "notes": [], "dumps": null, "second_opinion": null, "after_training": false, "guess": false, "stopped_on_request": false, "cancelled_in_slurm": [], "planned": false, "last_position": null, "uncaught": false, "training_end": null}, "outcome": "Waiting: no operator has acknowledged it (acknowledgement check).", "checks": [{"name": "opt-in", "passed": true, "detail": "opted in by its comment"}, {"name": "mode", "passed": true, "detail": "the mode is act"}, {"name": "routing", "passed": true, "detail": "the job is this controller''s"}, {"name": "ownership", "passed": true, "detail": "it may manage the jobs of user"}, {"name": "attempt", "passed": true, "detail": "it is attempt 0, as expected"}, {"name": "state", "passed": true, "detail": "it ended FAILED"}, {"name": "expiry", "passed": true, "detail": "it has not expired"}, {"name": "acknowledgement", "passed": false, "detail": "no operator has acknowledged it"}, {"name": "pause", "passed": true, "detail": "not paused"}, {"name": "lease", "passed": true, "detail": "this controller holds the store"}, {"name": "backend", "passed": true, "detail": "the scheduler backend can act"}], "acknowledged_by": null, "covered_by": null, "called_at": null, "calls": 0, "finished_at": null, "launch": 0, "relaunch": null}');
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0005');
CREATE TABLE attempt_nodes (
	job_key TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	nodes TEXT NOT NULL, 
	PRIMARY KEY (job_key, number), 
	FOREIGN KEY(job_key) REFERENCES jobs ("key") ON DELETE CASCADE
);
INSERT INTO "attempt_nodes" VALUES('simulated/1@1800000000',0,' n2 n3 ');
INSERT INTO "attempt_nodes" VALUES('simulated/2@1800000000',0,' n4 n5 ');
INSERT INTO "attempt_nodes" VALUES('simulated/3@1800000000',0,' n6 n7 ');
INSERT INTO "attempt_nodes" VALUES('simulated/4@1800000000',0,' n0 n1 ');
INSERT INTO "attempt_nodes" VALUES('simulated/5@1800000000',0,' n2 n3 ');
INSERT INTO "attempt_nodes" VALUES('simulated/6@1800000000',0,' n4 n5 ');
INSERT INTO "attempt_nodes" VALUES('simulated/1@1800000000',1,' n3 n4 ');
INSERT INTO "attempt_nodes" VALUES('simulated/9@1800000395',0,' n3 n4 n5 ');
INSERT INTO "attempt_nodes" VALUES('simulated/10@1800000395',0,' n4 n5 ');
INSERT INTO "attempt_nodes" VALUES('simulated/11@1800000560',0,' n6 n7 ');
INSERT INTO "attempt_nodes" VALUES('simulated/10@1800000395',1,' n5 n6 ');
CREATE TABLE attempts (
	job_key TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	started_at DOUBLE NOT NULL, 
	failed_at DOUBLE, 
	category TEXT, 
	record JSON NOT NULL, 
	following JSON, 
	PRIMARY KEY (job_key, number), 
	FOREIGN KEY(job_key) REFERENCES jobs ("key") ON DELETE CASCADE
);
INSERT INTO "attempts" VALUES('simulated/1@1800000000',0,1800000000.0,1800000075.0,'gpu_hardware','{"job_key": "simulated/1@1800000000", "job_id": "1", "number": 0, "started_at": 1800000000.0, "nodes": ["n2", "n3"], "gpus": 0, "ended_at": 1800000075.0, "ending": "FAILED", "progress": {"first_step": 1, "last_step": 37, "total_steps": 9000000, "checkpoints_saved": 7, "last_checkpoint_step": 35, "loaded_checkpoint": false, "loaded_step": null, "saving": false, "step_seconds": 2.0, "throughput": null, "loss": 2.4812, "first_position": null, "position": null, "within_epoch": false, "point": null, "checkpoint_within_epoch": false, "stride": 1, "ran_to_total": false}, "first_step_at": 1800000004.0, "last_step_at": 1800000074.0, "last_checkpoint_at": 1800000070.0, "failed_at": 1800000075.0, "diagnosis": {"category": "gpu_hardware", "confidence": 0.8, "summary": "A GPU had an uncorrectable memory error (rank 0 on n2).", "next_step": "Restart on other nodes, and have the GPU checked.", "signature": "ecc-uncorrectable", "evidence": [{"line": 45, "text": "RuntimeError: CUDA error: uncorrectable ECC error encountered", "source": "log"}, {"line": 46, "text": "srun: error: n2: task 0: Exited with exit code 1", "source": "log"}], "suspect_nodes": ["n2"], "origin_nodes": ["n2"], "suspect_ranks": [0], "blocked_ranks": [], "last_step": 37, "interrupted": false, "notes": [], "dumps": null, "second_opinion": null, "after_training": false, "guess": false, "stopped_on_request": false, "cancelled_in_slurm": [], "planned": false, "last_position": null, "uncaught": false, "training_end": null}, "faulty_nodes": [], "kept": [], "launches": [], "hidden_failure": false, "finished": false, "logs": [], "progress_files": [], "hang_limits": {"alarm_after": 120, "restart_after": 660}, "probe": null, "save_seconds": [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], "save_blocked_seconds": [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], "save_request": null, "signal_problem": "", "timing": {"launches": [{"launch": 0, "began_at": 1800000000.0, "timed_step": 2, "timed_step_at": 1800000004.0, "start_was_watched": true, "last_step_at": null, "kept_until": 1800000070.0, "kept_step": 35}], "gaps": [], "expects_steps": true, "stride": 1, "steps_between_saves": 5}}',NULL);
INSERT INTO "attempts" VALUES('simulated/2@1800000000',0,1800000000.0,1800000075.0,'user_error','{"job_key": "simulated/2@1800000000", "job_id": "2", "number": 0, "started_at": 1800000000.0, "nodes": ["n4", "n5"], "gpus": 0, "ended_at": 1800000075.0, "ending": "FAILED", "progress": {"first_step": 1, "last_step": 37, "total_steps": 9000000, "checkpoints_saved": 7, "last_checkpoint_step": 35, "loaded_checkpoint": false, "loaded_step": null, "saving": false, "step_seconds": 2.0, "throughput": null, "loss": 2.4812, "first_position": null, "position": null, "within_epoch": false, "point": null, "checkpoint_within_epoch": false, "stride": 1, "ran_to_total": false}, "first_step_at": 1800000004.0, "last_step_at": 1800000074.0, "last_checkpoint_at": 1800000070.0, "failed_at": 1800000075.0, "diagnosis": {"category": "user_error", "confidence": 0.8, "summary": "The program raised KeyError.", "next_step": "Fix the error before the job runs again.", "signature": "programming-error:KeyError:00000000", "evidence": [{"line": 47, "text": "KeyError: 1", "source": "log"}], "suspect_nodes": [], "origin_nodes": [], "suspect_ranks": [], "blocked_ranks": [], "last_step": 37, "interrupted": false, "notes": [], "dumps": null, "second_opinion": null, "after_training": false, "guess": false, "stopped_on_request": false, "cancelled_in_slurm": [], "planned": false, "last_position": null, "uncaught": true, "training_end": null}, "faulty_nodes": [], "kept": [], "launches": [], "hidden_failure": false, "finished": false, "logs": [], "progress_files": [], "hang_limits": {"alarm_after": 120, "restart_after": 660}, "probe": null, "save_seconds": [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], "save_blocked_seconds": [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], "save_request": null, "signal_problem": "", "timing": {"launches": [{"launch": 0, "began_at": 1800000000.0, "timed_step": 2, "timed_step_at": 1800000004.0, "start_was_watched": true, "last_step_at": null, "kept_until": 1800000070.0, "kept_step": 35}], "gaps": [], "expects_steps": true, "stride": 1, "steps_between_saves": 5}}',NULL);
INSERT INTO "attempts" VALUES('simulated/3@1800000000',0,1800000000.0,1800000120.0,'gpu_hardware','{"job_key": "simulated/3@1800000000", "job_id": "3", "number": 0, "started_at": 1800000000.0, "nodes": ["n6", "n7"], "gpus": 0, "ended_at": 1800000120.0, "ending": "FAILED", "progress": {"first_step": 1, "last_step": 60, "total_steps": 9000000, "checkpoints_saved": 12, "last_checkpoint_step": 60, "loaded_checkpoint": false, "loaded_step": null, "saving": false, "step_seconds": 2.0, "throughput": null, "loss": 2.4812, "first_position": null, "position": null, "within_epoch": false, "point": null, "checkpoint_within_epoch": false, "stride": 1, "ran_to_total": false}, "first_step_at": 1800000004.0, "last_step_at": 1800000120.0, "last_checkpoint_at": 1800000120.0, "failed_at": 1800000120.0, "diagnosis": {"category": "gpu_hardware", "confidence": 0.8, "summary": "A GPU had an uncorrectable memory error (rank 0 on n6).", "next_step": "Restart on other nodes, and have the GPU checked.", "signature": "ecc-uncorrectable", "evidence": [{"line": 73, "text": "RuntimeError: CUDA error: uncorrectable ECC error encountered", "source": "log"}, {"line": 74, "text": "srun: error: n6: task 0: Exited with exit code 1", "source": "log"}], "suspect_nodes": ["n6"], "origin_nodes": ["n6"], "suspect_ranks": [0], "blocked_ranks": [], "last_step": 60, "interrupted": false, "notes": [], "dumps": null, "second_opinion": null, "after_training": false, "guess": false, "stopped_on_request": false, "cancelled_in_slurm": [], "planned": false, "last_position": null, "uncaught": false, "training_end": null}, "faulty_nodes": [], "kept": [], "launches": [], "hidden_failure": false, "finished": false, "logs": [], "progress_files": [], "hang_limits": {"alarm_after": 120, "restart_after": 660}, "probe": null, "save_seconds": [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], "save_blocked_seconds": [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], "save_request": null, "signal_problem": "", "timing": {"launches": [{"launch": 0, "began_at": 1800000000.0, "timed_step": 2, "timed_step_at": 1800000004.0, "start_was_watched": true, "last_step_at": null, "kept_until": 1800000120.0, "kept_step": 60}], "gaps": [], "expects_steps": true, "stride": 1, "steps_between_saves": 5}}',NULL);
INSERT INTO "attempts" VALUES('simulated/4@1800000000',0,1800000000.0,1800000225.0,'process_crash','{"job_key": "simulated/4@1800000000", "job_id": "4", "number": 0, "started_at": 1800000000.0, "nodes": ["n0", "n1"], "gpus": 0, "ended_at": 1800000225.0, "ending": "FAILED", "progress": {"first_step": 1, "last_step": 37, "total_steps": 9000000, "checkpoints_saved": 7, "last_checkpoint_step": 35, "loaded_checkpoint": false, "loaded_step": null, "saving": false, "step_seconds": 2.0, "throughput": null, "loss": 2.4812, "first_position": null, "position": null, "within_epoch": false, "point": null, "checkpoint_within_epoch": false, "stride": 1, "ran_to_total": false}, "first_step_at": 1800000004.0, "last_step_at": 1800000074.0, "last_checkpoint_at": 1800000070.0, "failed_at": 1800000225.0, "diagnosis": {"category": "process_crash", "confidence": 0.8, "summary": "The job ended with exit code 2; no cause is known.", "next_step": "", "signature": "FAILED:2:0", "evidence": [{"line": null, "text": "FAILED, exit code 2:0", "source": "Slurm"}], "suspect_nodes": [], "origin_nodes": [], "suspect_ranks": [], "blocked_ranks": [], "last_step": 37, "interrupted": false, "notes": [], "dumps": null, "second_opinion": null, "after_training": false, "guess": false, "stopped_on_request": false, "cancelled_in_slurm": [], "planned": false, "last_position": null, "uncaught": false, "training_end": null}, "faulty_nodes": [], "kept": [], "launches": [], "hidden_failure": false, "finished": false, "logs": [], "progress_files": [], "hang_limits": {"alarm_after": 120, "restart_after": 660}, "probe": null, "save_seconds": [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], "save_blocked_seconds": [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], "save_request": null, "signal_problem": "", "timing": {"launches": [{"launch": 0, "began_at": 1800000000.0, "timed_step": 2, "timed_step_at": 1800000004.0, "start_was_watched": true, "last_step_at": null, "kept_until": 1800000070.0, "kept_step": 35}], "gaps": [{"kind": "stall", "began_at": 1800000074.0, "ended_at": null}], "expects_steps": true, "stride": 1, "steps_between_saves": 5}}',NULL);
INSERT INTO "attempts" VALUES('simulated/5@1800000000',0,1800000000.0,1800000740.0,'gpu_hardware','{"job_key": "simulated/5@1800000000", "job_id": "5", "number": 0, "started_at": 1800000000.0, "nodes": ["n2", "n3"], "gpus": 0, "ended_at": 1800000740.0, "ending": "FAILED", "progress": {"first_step": 1, "last_step": 370, "total_steps": 9000000, "checkpoints_saved": 74, "last_checkpoint_step": 370, "loaded_checkpoint": false, "loaded_step": null, "saving": false, "step_seconds": 2.0, "throughput": null, "loss": 2.4812, "first_position": null, "position": null, "within_epoch": false, "point": null, "checkpoint_within_epoch": false, "stride": 1, "ran_to_total": false}, "first_step_at": 1800000004.0, "last_step_at": 1800000740.0, "last_checkpoint_at": 1800000740.0, "failed_at": 1800000740.0, "diagnosis": {"category": "gpu_hardware", "confidence": 0.8, "summary": "A GPU had an uncorrectable memory error (rank 0 on n2).", "next_step": "Restart on other nodes, and have the GPU checked.", "signature": "ecc-uncorrectable", "evidence": [{"line": 445, "text": "RuntimeError: CUDA error: uncorrectable ECC error encountered", "source": "log"}, {"line": 446, "text": "srun: error: n2: task 0: Exited with exit code 1", "source": "log"}], "suspect_nodes": ["n2"], "origin_nodes": ["n2"], "suspect_ranks": [0], "blocked_ranks": [], "last_step": 370, "interrupted": false, "notes": [], "dumps": null, "second_opinion": null, "after_training": false, "guess": false, "stopped_on_request": false, "cancelled_in_slurm": [], "planned": false, "last_position": null, "uncaught": false, "training_end": null}, "faulty_nodes": [], "kept": [], "launches": [], "hidden_failure": false, "finished": false, "logs": [], "progress_files": [], "hang_limits": {"alarm_after": 120, "restart_after": 660}, "probe": null, "save_seconds": [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], "save_blocked_seconds": [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], "save_request": null, "signal_problem": "", "timing": {"launches": [{"launch": 0, "began_at": 1800000000.0, "timed_step": 2, "timed_step_at": 1800000004.0, "start_was_watched": true, "last_step_at": null, "kept_until": 1800000740.0, "kept_step": 370}], "gaps": [], "expects_steps": true, "stride": 1, "steps_between_saves": 5}}','{"status": {"lifecycle": "ended", "resume_checked": true, "dump_reply": null, "dumps_not_before": null, "next_attempt": null, "next_cursor": null, "next_launch": null, "probes": {"count": 0, "silent_since": null, "next_at": 0.0, "verdict": null, "fingerprint": "", "first_seen_at": 0.0, "busy_at": null, "restart_due_at": null, "put_off_until": 0.0, "copied_at": null}, "stage_out": null}, "seen": {"job": {"job_id": "5", "user": "user", "uid": 1000, "state": "FAILED", "attempt": 0, "name": "waiting", "account": "", "comment": "slurmedic:workflow=waiting,max_restarts=2", "reason": "", "batch": true, "requeueable": true, "held_by_user": false, "submitted_at": 1800000000.0, "started_at": 1800000000.0, "ended_at": 1800000740.0, "eligible_at": 1800000000.0, "run_seconds": 0.0, "time_limit_seconds": null, "exit_code": 2, "exit_signal": 0, "work_dir": "/", "command": "", "log_paths": [], "dependencies": [], "any_dependency": false, "placements": [{"address": "5", "partitions": ["train"], "node_count": 2, "nodes": ["n2", "n3"], "required_nodes": [], "excluded_nodes": [], "features": "", "gres_per_node": [], "cpus_per_node": 0, "memory_mb_per_node": 0, "reservation": "", "gpus": 0, "number": 0, "tasks": 0, "tasks_per_node": 0, "cpus_per_task": 0, "exclusive": false}], "qos": "", "batch_host": "", "log_patterns": ["", ""]}, "cursor": {"offset": 40421}, "observed": 739.9999999999997, "run_seconds_at_look": null, "anomalies": [], "markers": {}, "wrote_output": true, "moved_at": 1800000738.0, "log_doubt": "", "open_files": [], "open_file_probes": 0, "shared_files": [], "progress_files": {"offsets": {}, "checkpoint_directories": [], "saved_at": 0.0, "shared_directories": []}, "steps_from_files": false, "stepless_at": null, "checkpoints_from_files": 0, "last_lines": ["iteration      369/ 9000000 | elapsed time per iteration (ms): 2000.0 | lm loss: 2.481200E+00 |", "iteration      370/ 9000000 | elapsed time per iteration (ms): 2000.0 | lm loss: 2.481200E+00 |", "successfully saved checkpoint from iteration 370 to /ckpt", "RuntimeError: CUDA error: uncorrectable ECC error encountered", "srun: error: n2: task 0: Exited with exit code 1"]}, "version": 2, "monitor": {"silence": {"since": 735.9999999999997, "beats": 370, "heartbeat_at": null, "folder_saves": 0, "folder_saved_at": 0.0, "stride": 1, "pauses": 368, "guess": 2.0, "guess_until": 6, "arrivals": 0, "longest_between_output": 0.0, "worked_at": null, "stalls": 0}, "rhythm": {"recent": [2.0, 2.0, 2.0, 2.0, 2.0], "longest_today": 2.000000000000014, "longest_yesterday": 0.0, "today_lasted": 733.9999999999997, "outlived": 0.0, "longest_save": 0.0, "longest_silent_save": 0.0, "saved_step": 370, "save_interval": 5, "saves_are_regular": true, "cycle_seen": true, "counts_steps": true, "stalled_step": null, "stalls": 0, "longest_other_work": 0.0}, "tracker": {"counters": {"known": {"megatron//": {"priority": 90, "bar": false, "total": 9000000, "epoch": 0, "position": 370.0, "confirmed": true, "rises": 369, "lone_rises": 0, "fell_to": null, "outpaced": false, "in_steps": true, "varies": true, "per_epoch": false, "began_in_epoch": null}}, "leading": "megatron//"}, "first_step": 1, "last_step": 370, "total_steps": 9000000, "step_seconds": 2.0, "throughput": null, "loss": 2.4812, "finished": false, "expects_steps": false, "missed_start": false, "loaded_checkpoint": false, "loaded_step": null, "checkpoints_saved": 74, "last_checkpoint_step": 370, "saving": false, "saving_step": null, "reports_saved": true, "other_work": "", "first_position": null, "position": null, "checkpoint_named_step": false, "in_last_epoch": false, "within_epoch": false, "recounted_since_save": false, "stride": 1, "saved_final": false}, "trouble": {"count": 2, "evidence": [{"line": null, "text": "RuntimeError: CUDA error: uncorrectable ECC error encountered", "source": ""}, {"line": null, "text": "srun: error: n2: task 0: Exited with exit code 1", "source": ""}], "last_at": 737.9999999999997, "fatal_at": 737.9999999999997, "relaunched": false, "saving_after": false, "ordinary_lines": 0, "outputs": 0, "folder_saves": 0, "background": [], "steps": 0, "bar": {"arrival": -1.0, "until": 0, "redraws": 0}, "cleared_by_counter": false, "anonymous": false}, "asides": {"at": 0.0, "chatter": [], "shapes": [], "texts": []}, "speed": {"by_throughput": {"first_step": null, "window": [], "history": [], "retired": 0, "keep_every": 1, "baseline": 0.0, "noise": 0.0, "slow": false}, "by_time": {"first_step": 1, "window": [[311, 0.5], [313, 0.5], [315, 0.5], [317, 0.5], [319, 0.5], [321, 0.5], [323, 0.5], [325, 0.5], [327, 0.5], [329, 0.5], [331, 0.5], [333, 0.5], [335, 0.5], [337, 0.5], [339, 0.5], [341, 0.5], [343, 0.5], [345, 0.5], [347, 0.5], [349, 0.5], [351, 0.5], [353, 0.5], [355, 0.5], [357, 0.5], [359, 0.5], [361, 0.5], [363, 0.5], [365, 0.5], [367, 0.5], [369, 0.5]], "history": [0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5], "retired": 150, "keep_every": 2, "baseline": 0.5, "noise": 0.0, "slow": false}, "throughput": null, "throughput_varies": false, "reports_time": true, "batch": null, "timed_from": null, "bar_step": null, "bar_settles_in": 0}, "loss": {"first_step": 0, "last_step": 370, "readings": 0, "reported": false}, "raised": {"hang": false, "ended": false, "straggler": false, "straggler_at_checkpoint": false, "only_other_output": false}, "launches": {"current": {"number": 0, "resumed_from": 0, "last_step": 370, "finished": false, "evidence": [{"line": null, "text": "RuntimeError: CUDA error: uncorrectable ECC error encountered", "source": ""}, {"line": null, "text": "srun: error: n2: task 0: Exited with exit code 1", "source": ""}], "completed": false, "slurm_lines": ["srun: error: n2: task 0: Exited with exit code 1"], "seen_at": 737.9999999999997, "watched": true, "total": 9000000, "point": null}, "ended": [], "failed_at": 737.9999999999997, "fatal": true, "stepped_since_error": false, "starting": false, "loaded_step": null, "relaunched_at": null, "loaded": false, "recount": null, "loop": {"record": 370, "progress_at": 735.9999999999997, "advanced": true, "step": null, "failures": 0, "furthest": -1, "failed_at": 0.0, "longest": 0.0, "after_stage": false, "reported": false, "actionable": false}, "unfinished": {"failed": null, "unreported": [], "found": 0}}, "fed_at": 737.9999999999997, "folder_changed_at": null, "checkpoints_before_folder": 0, "side_output": {"timings": []}, "printed_other_run": false, "saves": {"seconds": [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], "blocked": [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], "began_at": null, "trained_again_at": null, "pauses": [], "ended_at": 735.9999999999997, "in_background": 0.0, "after_backlog": false}}}');
INSERT INTO "attempts" VALUES('simulated/6@1800000000',0,1800000000.0,NULL,NULL,'{"job_key": "simulated/6@1800000000", "job_id": "6", "number": 0, "started_at": 1800000000.0, "nodes": ["n4", "n5"], "gpus": 0, "ended_at": 1800000310.0, "ending": "COMPLETED", "progress": {"first_step": 1, "last_step": 155, "total_steps": 9000000, "checkpoints_saved": 31, "last_checkpoint_step": 155, "loaded_checkpoint": false, "loaded_step": null, "saving": false, "step_seconds": 2.0, "throughput": null, "loss": 2.4812, "first_position": null, "position": null, "within_epoch": false, "point": null, "checkpoint_within_epoch": false, "stride": 1, "ran_to_total": false}, "first_step_at": 1800000004.0, "last_step_at": 1800000310.0, "last_checkpoint_at": 1800000310.0, "failed_at": null, "diagnosis": null, "faulty_nodes": [], "kept": [], "launches": [], "hidden_failure": false, "finished": false, "logs": [], "progress_files": [], "hang_limits": {"alarm_after": 120, "restart_after": 660}, "probe": null, "save_seconds": [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], "save_blocked_seconds": [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], "save_request": null, "signal_problem": "", "timing": {"launches": [{"launch": 0, "began_at": 1800000000.0, "timed_step": 2, "timed_step_at": 1800000004.0, "start_was_watched": true, "last_step_at": null, "kept_until": 1800000310.0, "kept_step": 155}], "gaps": [{"kind": "late", "began_at": 1800000310.0, "ended_at": null}], "expects_steps": true, "stride": 1, "steps_between_saves": 5}}',NULL);
INSERT INTO "attempts" VALUES('simulated/1@1800000000',1,1800000110.0,NULL,NULL,'{"job_key": "simulated/1@1800000000", "job_id": "1", "number": 1, "started_at": 1800000110.0, "nodes": ["n3", "n4"], "gpus": 0, "ended_at": null, "ending": "", "progress": {"first_step": 36, "last_step": 360, "total_steps": 9000000, "checkpoints_saved": 65, "last_checkpoint_step": 360, "loaded_checkpoint": true, "loaded_step": 35, "saving": false, "step_seconds": 2.0, "throughput": null, "loss": 2.4812, "first_position": null, "position": null, "within_epoch": false, "point": null, "checkpoint_within_epoch": false, "stride": 1, "ran_to_total": false}, "first_step_at": 1800000116.0, "last_step_at": 1800000758.0, "last_checkpoint_at": 1800000758.0, "failed_at": null, "diagnosis": null, "faulty_nodes": [], "kept": [], "launches": [], "hidden_failure": false, "finished": false, "logs": [], "progress_files": [], "hang_limits": {"alarm_after": 120, "restart_after": 660}, "probe": null, "save_seconds": [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], "save_blocked_seconds": [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], "save_request": null, "signal_problem": "", "timing": {"launches": [{"launch": 0, "began_at": 1800000110.0, "timed_step": 39, "timed_step_at": 1800000116.0, "start_was_watched": true, "last_step_at": null, "kept_until": 1800000758.0, "kept_step": 360}], "gaps": [], "expects_steps": true, "stride": 1, "steps_between_saves": 5}}','{"status": {"lifecycle": "running", "resume_checked": true, "dump_reply": null, "dumps_not_before": null, "next_attempt": null, "next_cursor": null, "next_launch": null, "probes": {"count": 0, "silent_since": null, "next_at": 0.0, "verdict": null, "fingerprint": "", "first_seen_at": 0.0, "busy_at": null, "restart_due_at": null, "put_off_until": 0.0, "copied_at": null}, "stage_out": null}, "seen": {"job": {"job_id": "1", "user": "user", "uid": 1000, "state": "RUNNING", "attempt": 1, "name": "restarted", "account": "", "comment": "slurmedic:workflow=restarted,max_restarts=2", "reason": "", "batch": true, "requeueable": true, "held_by_user": false, "submitted_at": 1800000106.0, "started_at": 1800000110.0, "ended_at": null, "eligible_at": 1800000110.0, "run_seconds": 636.0, "time_limit_seconds": null, "exit_code": 0, "exit_signal": 0, "work_dir": "/", "command": "", "log_paths": [], "dependencies": [], "any_dependency": false, "placements": [{"address": "1", "partitions": ["train"], "node_count": 2, "nodes": ["n3", "n4"], "required_nodes": [], "excluded_nodes": ["n2"], "features": "", "gres_per_node": [], "cpus_per_node": 0, "memory_mb_per_node": 0, "reservation": "", "gpus": 0, "number": 0, "tasks": 0, "tasks_per_node": 0, "cpus_per_task": 0, "exclusive": false}], "qos": "", "batch_host": "", "log_patterns": ["", ""]}, "cursor": {"offset": 35473}, "observed": 642.0, "run_seconds_at_look": 636.0, "anomalies": [], "markers": {}, "wrote_output": true, "moved_at": 1800000756.0, "log_doubt": "", "open_files": [], "open_file_probes": 0, "shared_files": [], "progress_files": {"offsets": {}, "checkpoint_directories": [], "saved_at": 0.0, "shared_directories": []}, "steps_from_files": false, "stepless_at": null, "checkpoints_from_files": 0, "last_lines": ["iteration      357/ 9000000 | elapsed time per iteration (ms): 2000.0 | lm loss: 2.481200E+00 |", "iteration      358/ 9000000 | elapsed time per iteration (ms): 2000.0 | lm loss: 2.481200E+00 |", "iteration      359/ 9000000 | elapsed time per iteration (ms): 2000.0 | lm loss: 2.481200E+00 |", "iteration      360/ 9000000 | elapsed time per iteration (ms): 2000.0 | lm loss: 2.481200E+00 |", "successfully saved checkpoint from iteration 360 to /ckpt"]}, "version": 2, "monitor": {"silence": {"since": 642.0, "beats": 325, "heartbeat_at": null, "folder_saves": 0, "folder_saved_at": 0.0, "stride": 1, "pauses": 321, "guess": 2.0, "guess_until": 6, "arrivals": 0, "longest_between_output": 0.0, "worked_at": null, "stalls": 0}, "rhythm": {"recent": [2.0, 2.0, 2.0, 2.0, 2.0], "longest_today": 2.000000000000014, "longest_yesterday": 0.0, "today_lasted": 708.0, "outlived": 0.0, "longest_save": 0.0, "longest_silent_save": 0.0, "saved_step": 360, "save_interval": 5, "saves_are_regular": true, "cycle_seen": true, "counts_steps": true, "stalled_step": null, "stalls": 0, "longest_other_work": 0.0}, "tracker": {"counters": {"known": {"megatron//": {"priority": 90, "bar": false, "total": 9000000, "epoch": 0, "position": 360.0, "confirmed": true, "rises": 324, "lone_rises": 0, "fell_to": null, "outpaced": false, "in_steps": true, "varies": true, "per_epoch": false, "began_in_epoch": null}}, "leading": "megatron//"}, "first_step": 36, "last_step": 360, "total_steps": 9000000, "step_seconds": 2.0, "throughput": null, "loss": 2.4812, "finished": false, "expects_steps": false, "missed_start": false, "loaded_checkpoint": true, "loaded_step": 35, "checkpoints_saved": 65, "last_checkpoint_step": 360, "saving": false, "saving_step": null, "reports_saved": true, "other_work": "", "first_position": null, "position": null, "checkpoint_named_step": false, "in_last_epoch": false, "within_epoch": false, "recounted_since_save": false, "stride": 1, "saved_final": false}, "trouble": {"count": 0, "evidence": [], "last_at": 0.0, "fatal_at": null, "relaunched": false, "saving_after": false, "ordinary_lines": 0, "outputs": 0, "folder_saves": 0, "background": [], "steps": 0, "bar": {"arrival": -1.0, "until": 0, "redraws": 0}, "cleared_by_counter": false, "anonymous": false}, "asides": {"at": 0.0, "chatter": [], "shapes": [], "texts": []}, "speed": {"by_throughput": {"first_step": null, "window": [], "history": [], "retired": 0, "keep_every": 1, "baseline": 0.0, "noise": 0.0, "slow": false}, "by_time": {"first_step": 36, "window": [[302, 0.5], [304, 0.5], [306, 0.5], [308, 0.5], [310, 0.5], [312, 0.5], [314, 0.5], [316, 0.5], [318, 0.5], [320, 0.5], [322, 0.5], [324, 0.5], [326, 0.5], [328, 0.5], [330, 0.5], [332, 0.5], [334, 0.5], [336, 0.5], [338, 0.5], [340, 0.5], [342, 0.5], [344, 0.5], [346, 0.5], [348, 0.5], [350, 0.5], [352, 0.5], [354, 0.5], [356, 0.5], [358, 0.5], [360, 0.5]], "history": [0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5], "retired": 128, "keep_every": 2, "baseline": 0.5, "noise": 0.0, "slow": false}, "throughput": null, "throughput_varies": false, "reports_time": true, "batch": null, "timed_from": null, "bar_step": null, "bar_settles_in": 0}, "loss": {"first_step": 0, "last_step": 360, "readings": 0, "reported": false}, "raised": {"hang": false, "ended": false, "straggler": false, "straggler_at_checkpoint": false, "only_other_output": false}, "launches": {"current": {"number": 0, "resumed_from": 35, "last_step": 360, "finished": false, "evidence": [], "completed": false, "slurm_lines": [], "seen_at": 642.0, "watched": true, "total": 9000000, "point": null}, "ended": [], "failed_at": null, "fatal": false, "stepped_since_error": false, "starting": false, "loaded_step": null, "relaunched_at": null, "loaded": false, "recount": null, "loop": {"record": 360, "progress_at": 642.0, "advanced": true, "step": 360, "failures": 0, "furthest": -1, "failed_at": 0.0, "longest": 0.0, "after_stage": false, "reported": false, "actionable": false}, "unfinished": {"failed": null, "unreported": [], "found": 0}}, "fed_at": 642.0, "folder_changed_at": null, "checkpoints_before_folder": 0, "side_output": {"timings": []}, "printed_other_run": false, "saves": {"seconds": [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], "blocked": [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], "began_at": null, "trained_again_at": null, "pauses": [], "ended_at": 642.0, "in_background": 0.0, "after_backlog": false}}}');
INSERT INTO "attempts" VALUES('simulated/9@1800000395',0,1800000396.0,1800000670.0,'cancelled','{"job_key": "simulated/9@1800000395", "job_id": "9", "number": 0, "started_at": 1800000396.0, "nodes": ["n3", "n4", "n5"], "gpus": 0, "ended_at": 1800000670.0, "ending": "CANCELLED", "progress": {"first_step": 1, "last_step": 121, "total_steps": 9000000, "checkpoints_saved": 24, "last_checkpoint_step": 120, "loaded_checkpoint": true, "loaded_step": 35, "saving": false, "step_seconds": 2.0, "throughput": null, "loss": 2.4812, "first_position": null, "position": null, "within_epoch": false, "point": null, "checkpoint_within_epoch": false, "stride": 1, "ran_to_total": false}, "first_step_at": 1800000424.0, "last_step_at": 1800000670.0, "last_checkpoint_at": 1800000668.0, "failed_at": 1800000670.0, "diagnosis": {"category": "cancelled", "confidence": 0.8, "summary": "The job was cancelled.", "next_step": "", "signature": "CANCELLED:0:0", "evidence": [{"line": null, "text": "CANCELLED, exit code 0:0", "source": "Slurm"}], "suspect_nodes": [], "origin_nodes": [], "suspect_ranks": [], "blocked_ranks": [], "last_step": 121, "interrupted": true, "notes": [], "dumps": null, "second_opinion": null, "after_training": false, "guess": false, "stopped_on_request": false, "cancelled_in_slurm": [], "planned": false, "last_position": null, "uncaught": false, "training_end": null}, "faulty_nodes": [], "kept": [], "launches": [{"number": 0, "started_at": 1800000396.0, "nodes": ["n3", "n4"], "stage": 0, "resumed_from": 0, "last_step": 38, "ended_at": 1800000498.765, "diagnosis": {"category": "gpu_hardware", "confidence": 0.8, "summary": "A GPU had an uncorrectable memory error (rank 0 on n3).", "next_step": "Restart on other nodes, and have the GPU checked.", "signature": "ecc-uncorrectable", "evidence": [{"line": 47, "text": "RuntimeError: CUDA error: uncorrectable ECC error encountered", "source": "log"}, {"line": 48, "text": "srun: error: n3: task 0: Exited with exit code 1", "source": "log"}], "suspect_nodes": ["n3"], "origin_nodes": ["n3"], "suspect_ranks": [0], "blocked_ranks": [], "last_step": 38, "interrupted": false, "notes": [], "dumps": null, "second_opinion": null, "after_training": false, "guess": false, "stopped_on_request": false, "cancelled_in_slurm": [], "planned": false, "last_position": null, "uncaught": false, "training_end": null}, "spare_nodes": ["n5"], "supervised": 0, "earlier_progress": null, "first_step_at": 1800000426.0, "failed_at": 1800000470.065, "lost_nodes": [], "point": null}, {"number": 1, "started_at": 1800000498.806, "nodes": ["n4", "n5"], "stage": 0, "resumed_from": 35, "last_step": null, "ended_at": null, "diagnosis": null, "spare_nodes": [], "supervised": 1, "earlier_progress": {"first_step": 1, "last_step": 38, "total_steps": 9000000, "checkpoints_saved": 7, "last_checkpoint_step": 35, "loaded_checkpoint": false, "loaded_step": null, "saving": false, "step_seconds": 2.0, "throughput": null, "loss": 2.4812, "first_position": null, "position": null, "within_epoch": false, "point": null, "checkpoint_within_epoch": false, "stride": 1, "ran_to_total": false}, "first_step_at": 1800000500.0, "failed_at": null, "lost_nodes": [], "point": null}], "hidden_failure": false, "finished": false, "logs": [], "progress_files": [], "hang_limits": {"alarm_after": 120, "restart_after": 660}, "probe": null, "save_seconds": [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], "save_blocked_seconds": [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], "save_request": null, "signal_problem": "", "timing": {"launches": [{"launch": 0, "began_at": 1800000396.0, "timed_step": 15, "timed_step_at": 1800000424.0, "start_was_watched": false, "last_step_at": 1800000470.0, "kept_until": 1800000464.0, "kept_step": 35}, {"launch": 1, "began_at": 1800000498.0, "timed_step": 37, "timed_step_at": 1800000502.0, "start_was_watched": true, "last_step_at": null, "kept_until": 1800000668.0, "kept_step": 120}], "gaps": [{"kind": "unwatched", "began_at": 1800000396.0, "ended_at": 1800000424.0}, {"kind": "late", "began_at": 1800000470.0, "ended_at": 1800000498.786}, {"kind": "late", "began_at": 1800000670.0, "ended_at": null}], "expects_steps": true, "stride": 1, "steps_between_saves": 5}}','{"status": {"lifecycle": "ended", "resume_checked": true, "dump_reply": null, "dumps_not_before": 1800000498.806, "next_attempt": null, "next_cursor": null, "next_launch": null, "probes": {"count": 0, "silent_since": null, "next_at": 0.0, "verdict": null, "fingerprint": "", "first_seen_at": 0.0, "busy_at": null, "restart_due_at": null, "put_off_until": 0.0, "copied_at": null}, "stage_out": null}, "seen": {"job": {"job_id": "9", "user": "user", "uid": 1000, "state": "CANCELLED", "attempt": 0, "name": "spared", "account": "", "comment": "slurmedic", "reason": "", "batch": true, "requeueable": true, "held_by_user": false, "submitted_at": 1800000395.0, "started_at": 1800000396.0, "ended_at": 1800000670.0, "eligible_at": 1800000395.0, "run_seconds": 0.0, "time_limit_seconds": null, "exit_code": 0, "exit_signal": 0, "work_dir": "/", "command": "", "log_paths": [], "dependencies": [], "any_dependency": false, "placements": [{"address": "9", "partitions": ["train"], "node_count": 3, "nodes": ["n3", "n4", "n5"], "required_nodes": [], "excluded_nodes": [], "features": "", "gres_per_node": [], "cpus_per_node": 0, "memory_mb_per_node": 0, "reservation": "", "gpus": 0, "number": 0, "tasks": 0, "tasks_per_node": 0, "cpus_per_task": 0, "exclusive": false}], "qos": "", "batch_host": "", "log_patterns": ["", ""]}, "cursor": {"offset": 13718, "start": 4274}, "observed": 252.0, "run_seconds_at_look": null, "anomalies": [], "markers": {}, "wrote_output": true, "moved_at": 1800000668.0, "log_doubt": "", "open_files": [], "open_file_probes": 0, "shared_files": [], "progress_files": {"offsets": {}, "checkpoint_directories": [], "saved_at": 0.0, "shared_directories": []}, "steps_from_files": false, "stepless_at": null, "checkpoints_from_files": 0, "last_lines": ["iteration      118/ 9000000 | elapsed time per iteration (ms): 2000.0 | lm loss: 2.481200E+00 |", "iteration      119/ 9000000 | elapsed time per iteration (ms): 2000.0 | lm loss: 2.481200E+00 |", "iteration      120/ 9000000 | elapsed time per iteration (ms): 2000.0 | lm loss: 2.481200E+00 |", "successfully saved checkpoint from iteration 120 to /ckpt", "iteration      121/ 9000000 | elapsed time per iteration (ms): 2000.0 | lm loss: 2.481200E+00 |"]}, "version": 2, "monitor": {"silence": {"since": 246.0, "beats": 85, "heartbeat_at": null, "folder_saves": 0, "folder_saved_at": 0.0, "stride": 1, "pauses": 107, "guess": 2.0, "guess_until": 24, "arrivals": 0, "longest_between_output": 0.0, "worked_at": null, "stalls": 0}, "rhythm": {"recent": [2.0, 2.0, 2.0, 2.0, 2.0], "longest_today": 2.0, "longest_yesterday": 0.0, "today_lasted": 212.0, "outlived": 0.0, "longest_save": 0.0, "longest_silent_save": 0.0, "saved_step": 120, "save_interval": 5, "saves_are_regular": true, "cycle_seen": true, "counts_steps": true, "stalled_step": null, "stalls": 0, "longest_other_work": 0.0}, "tracker": {"counters": {"known": {"megatron//": {"priority": 90, "bar": false, "total": 9000000, "epoch": 0, "position": 121.0, "confirmed": true, "rises": 122, "lone_rises": 0, "fell_to": null, "outpaced": false, "in_steps": true, "varies": true, "per_epoch": false, "began_in_epoch": null}}, "leading": "megatron//"}, "first_step": 1, "last_step": 121, "total_steps": 9000000, "step_seconds": 2.0, "throughput": null, "loss": 2.4812, "finished": false, "expects_steps": false, "missed_start": false, "loaded_checkpoint": true, "loaded_step": 35, "checkpoints_saved": 24, "last_checkpoint_step": 120, "saving": false, "saving_step": null, "reports_saved": true, "other_work": "", "first_position": null, "position": null, "checkpoint_named_step": false, "in_last_epoch": false, "within_epoch": false, "recounted_since_save": false, "stride": 1, "saved_final": false}, "trouble": {"count": 2, "evidence": [], "last_at": 46.02399999999943, "fatal_at": null, "relaunched": false, "saving_after": false, "ordinary_lines": 0, "outputs": 0, "folder_saves": 0, "background": [], "steps": 0, "bar": {"arrival": -1.0, "until": 0, "redraws": 0}, "cleared_by_counter": false, "anonymous": false}, "asides": {"at": 0.0, "chatter": [], "shapes": [], "texts": []}, "speed": {"by_throughput": {"first_step": null, "window": [], "history": [], "retired": 0, "keep_every": 1, "baseline": 0.0, "noise": 0.0, "slow": false}, "by_time": {"first_step": 37, "window": [[63, 0.5], [65, 0.5], [67, 0.5], [69, 0.5], [71, 0.5], [73, 0.5], [75, 0.5], [77, 0.5], [79, 0.5], [81, 0.5], [83, 0.5], [85, 0.5], [87, 0.5], [89, 0.5], [91, 0.5], [93, 0.5], [95, 0.5], [97, 0.5], [99, 0.5], [101, 0.5], [103, 0.5], [105, 0.5], [107, 0.5], [109, 0.5], [111, 0.5], [113, 0.5], [115, 0.5], [117, 0.5], [119, 0.5], [121, 0.5]], "history": [0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5], "retired": 8, "keep_every": 1, "baseline": 0.5, "noise": 0.0, "slow": false}, "throughput": null, "throughput_varies": false, "reports_time": true, "batch": null, "timed_from": null, "bar_step": null, "bar_settles_in": 0}, "loss": {"first_step": 0, "last_step": 121, "readings": 0, "reported": false}, "raised": {"hang": false, "ended": false, "straggler": false, "straggler_at_checkpoint": false, "only_other_output": false}, "launches": {"current": {"number": 1, "resumed_from": 35, "last_step": 121, "finished": false, "evidence": [], "completed": false, "slurm_lines": [], "seen_at": 246.0, "watched": true, "total": 9000000, "point": null}, "ended": [], "failed_at": null, "fatal": false, "stepped_since_error": false, "starting": false, "loaded_step": null, "relaunched_at": null, "loaded": false, "recount": null, "loop": {"record": 121, "progress_at": 246.0, "advanced": true, "step": 121, "failures": 0, "furthest": -1, "failed_at": 0.0, "longest": 0.0, "after_stage": false, "reported": false, "actionable": false}, "unfinished": {"failed": null, "unreported": [], "found": 0}}, "fed_at": 246.0, "folder_changed_at": null, "checkpoints_before_folder": 0, "side_output": {"timings": []}, "printed_other_run": false, "saves": {"seconds": [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], "blocked": [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], "began_at": null, "trained_again_at": null, "pauses": [], "ended_at": 244.0, "in_background": 0.0, "after_backlog": false}}}');
INSERT INTO "attempts" VALUES('simulated/10@1800000395',0,1800000396.0,1800000516.0,'gpu_hardware','{"job_key": "simulated/10@1800000395", "job_id": "10", "number": 0, "started_at": 1800000396.0, "nodes": ["n4", "n5"], "gpus": 0, "ended_at": 1800000516.0, "ending": "REQUEUED", "progress": {"first_step": 1, "last_step": 60, "total_steps": 9000000, "checkpoints_saved": 12, "last_checkpoint_step": 60, "loaded_checkpoint": false, "loaded_step": null, "saving": false, "step_seconds": 2.0, "throughput": null, "loss": 2.4812, "first_position": null, "position": null, "within_epoch": false, "point": null, "checkpoint_within_epoch": false, "stride": 1, "ran_to_total": false}, "first_step_at": 1800000424.0, "last_step_at": 1800000514.0, "last_checkpoint_at": 1800000514.0, "failed_at": 1800000516.0, "diagnosis": {"category": "gpu_hardware", "confidence": 0.8, "summary": "A GPU had an uncorrectable memory error (rank 0 on n4).", "next_step": "Restart on other nodes, and have the GPU checked.", "signature": "ecc-uncorrectable", "evidence": [{"line": 73, "text": "RuntimeError: CUDA error: uncorrectable ECC error encountered", "source": "log"}, {"line": 74, "text": "srun: error: n4: task 0: Exited with exit code 1", "source": "log"}], "suspect_nodes": ["n4"], "origin_nodes": ["n4"], "suspect_ranks": [0], "blocked_ranks": [], "last_step": 60, "interrupted": false, "notes": [], "dumps": null, "second_opinion": null, "after_training": false, "guess": false, "stopped_on_request": false, "cancelled_in_slurm": [], "planned": false, "last_position": null, "uncaught": false, "training_end": null}, "faulty_nodes": [], "kept": [], "launches": [], "hidden_failure": false, "finished": false, "logs": [], "progress_files": [], "hang_limits": {"alarm_after": 120, "restart_after": 660}, "probe": null, "save_seconds": [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], "save_blocked_seconds": [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], "save_request": null, "signal_problem": "", "timing": {"launches": [{"launch": 0, "began_at": 1800000396.0, "timed_step": 15, "timed_step_at": 1800000424.0, "start_was_watched": false, "last_step_at": null, "kept_until": 1800000514.0, "kept_step": 60}], "gaps": [{"kind": "unwatched", "began_at": 1800000396.0, "ended_at": 1800000424.0}], "expects_steps": true, "stride": 1, "steps_between_saves": 5}}',NULL);
INSERT INTO "attempts" VALUES('simulated/11@1800000560',0,1800000562.0,1800000670.0,'cancelled','{"job_key": "simulated/11@1800000560", "job_id": "11", "number": 0, "started_at": 1800000562.0, "nodes": ["n6", "n7"], "gpus": 0, "ended_at": 1800000670.0, "ending": "CANCELLED", "progress": {"first_step": 1, "last_step": 55, "total_steps": 9000000, "checkpoints_saved": 11, "last_checkpoint_step": 55, "loaded_checkpoint": false, "loaded_step": null, "saving": false, "step_seconds": 2.0, "throughput": null, "loss": 2.4812, "first_position": null, "position": null, "within_epoch": false, "point": null, "checkpoint_within_epoch": false, "stride": 1, "ran_to_total": false}, "first_step_at": 1800000604.0, "last_step_at": 1800000670.0, "last_checkpoint_at": 1800000670.0, "failed_at": 1800000670.0, "diagnosis": {"category": "cancelled", "confidence": 0.8, "summary": "The job was cancelled.", "next_step": "", "signature": "CANCELLED:0:0", "evidence": [{"line": null, "text": "CANCELLED, exit code 0:0", "source": "Slurm"}], "suspect_nodes": [], "origin_nodes": [], "suspect_ranks": [], "blocked_ranks": [], "last_step": 55, "interrupted": true, "notes": [], "dumps": null, "second_opinion": null, "after_training": false, "guess": false, "stopped_on_request": false, "cancelled_in_slurm": [], "planned": false, "last_position": null, "uncaught": false, "training_end": null}, "faulty_nodes": [], "kept": [], "launches": [], "hidden_failure": false, "finished": false, "logs": [], "progress_files": [], "hang_limits": {"alarm_after": 120, "restart_after": 660}, "probe": null, "save_seconds": [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], "save_blocked_seconds": [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], "save_request": null, "signal_problem": "", "timing": {"launches": [{"launch": 0, "began_at": 1800000562.0, "timed_step": 22, "timed_step_at": 1800000604.0, "start_was_watched": false, "last_step_at": null, "kept_until": 1800000670.0, "kept_step": 55}], "gaps": [{"kind": "unwatched", "began_at": 1800000562.0, "ended_at": 1800000604.0}, {"kind": "late", "began_at": 1800000670.0, "ended_at": null}], "expects_steps": true, "stride": 1, "steps_between_saves": 5}}','{"status": {"lifecycle": "ended", "resume_checked": true, "dump_reply": null, "dumps_not_before": null, "next_attempt": null, "next_cursor": null, "next_launch": null, "probes": {"count": 0, "silent_since": null, "next_at": 0.0, "verdict": null, "fingerprint": "", "first_seen_at": 0.0, "busy_at": null, "restart_due_at": null, "put_off_until": 0.0, "copied_at": null}, "stage_out": null}, "seen": {"job": {"job_id": "11", "user": "user", "uid": 1000, "state": "CANCELLED", "attempt": 0, "name": "asked", "account": "", "comment": "slurmedic:continue_on_time_limit,checkpoint_signal=TERM,checkpoint_lead=100", "reason": "", "batch": true, "requeueable": true, "held_by_user": false, "submitted_at": 1800000560.0, "started_at": 1800000562.0, "ended_at": 1800000670.0, "eligible_at": 1800000560.0, "run_seconds": 0.0, "time_limit_seconds": 170.0, "exit_code": 0, "exit_signal": 0, "work_dir": "/", "command": "", "log_paths": [], "dependencies": [], "any_dependency": false, "placements": [{"address": "11", "partitions": ["train"], "node_count": 2, "nodes": ["n6", "n7"], "required_nodes": [], "excluded_nodes": [], "features": "", "gres_per_node": [], "cpus_per_node": 0, "memory_mb_per_node": 0, "reservation": "", "gpus": 0, "number": 0, "tasks": 0, "tasks_per_node": 0, "cpus_per_task": 0, "exclusive": false}], "qos": "", "batch_host": "", "log_patterns": ["", ""]}, "cursor": {"offset": 5983}, "observed": 72.0, "run_seconds_at_look": null, "anomalies": [], "markers": {}, "wrote_output": true, "moved_at": 1800000668.0, "log_doubt": "", "open_files": [], "open_file_probes": 0, "shared_files": [], "progress_files": {"offsets": {}, "checkpoint_directories": [], "saved_at": 0.0, "shared_directories": []}, "steps_from_files": false, "stepless_at": null, "checkpoints_from_files": 0, "last_lines": ["iteration       52/ 9000000 | elapsed time per iteration (ms): 2000.0 | lm loss: 2.481200E+00 |", "iteration       53/ 9000000 | elapsed time per iteration (ms): 2000.0 | lm loss: 2.481200E+00 |", "iteration       54/ 9000000 | elapsed time per iteration (ms): 2000.0 | lm loss: 2.481200E+00 |", "iteration       55/ 9000000 | elapsed time per iteration (ms): 2000.0 | lm loss: 2.481200E+00 |", "successfully saved checkpoint from iteration 55 to /ckpt"]}, "version": 2, "monitor": {"silence": {"since": 66.0, "beats": 55, "heartbeat_at": null, "folder_saves": 0, "folder_saved_at": 0.0, "stride": 1, "pauses": 33, "guess": 2.0, "guess_until": 6, "arrivals": 0, "longest_between_output": 0.0, "worked_at": null, "stalls": 0}, "rhythm": {"recent": [2.0, 2.0, 2.0, 2.0, 2.0], "longest_today": 2.0, "longest_yesterday": 0.0, "today_lasted": 64.0, "outlived": 0.0, "longest_save": 0.0, "longest_silent_save": 0.0, "saved_step": 55, "save_interval": 5, "saves_are_regular": true, "cycle_seen": true, "counts_steps": true, "stalled_step": null, "stalls": 0, "longest_other_work": 0.0}, "tracker": {"counters": {"known": {"megatron//": {"priority": 90, "bar": false, "total": 9000000, "epoch": 0, "position": 55.0, "confirmed": true, "rises": 54, "lone_rises": 0, "fell_to": null, "outpaced": false, "in_steps": true, "varies": true, "per_epoch": false, "began_in_epoch": null}}, "leading": "megatron//"}, "first_step": 1, "last_step": 55, "total_steps": 9000000, "step_seconds": 2.0, "throughput": null, "loss": 2.4812, "finished": false, "expects_steps": false, "missed_start": false, "loaded_checkpoint": false, "loaded_step": null, "checkpoints_saved": 11, "last_checkpoint_step": 55, "saving": false, "saving_step": null, "reports_saved": true, "other_work": "", "first_position": null, "position": null, "checkpoint_named_step": false, "in_last_epoch": false, "within_epoch": false, "recounted_since_save": false, "stride": 1, "saved_final": false}, "trouble": {"count": 0, "evidence": [], "last_at": 0.0, "fatal_at": null, "relaunched": false, "saving_after": false, "ordinary_lines": 0, "outputs": 0, "folder_saves": 0, "background": [], "steps": 0, "bar": {"arrival": -1.0, "until": 0, "redraws": 0}, "cleared_by_counter": false, "anonymous": false}, "asides": {"at": 0.0, "chatter": [], "shapes": [], "texts": []}, "speed": {"by_throughput": {"first_step": null, "window": [], "history": [], "retired": 0, "keep_every": 1, "baseline": 0.0, "noise": 0.0, "slow": false}, "by_time": {"first_step": 1, "window": [[11, 0.5], [13, 0.5], [15, 0.5], [17, 0.5], [19, 0.5], [21, 0.5], [23, 0.5], [25, 0.5], [27, 0.5], [29, 0.5], [31, 0.5], [33, 0.5], [35, 0.5], [37, 0.5], [39, 0.5], [41, 0.5], [43, 0.5], [45, 0.5], [47, 0.5], [49, 0.5], [51, 0.5], [53, 0.5], [55, 0.5]], "history": [], "retired": 0, "keep_every": 1, "baseline": 0.0, "noise": 0.0, "slow": false}, "throughput": null, "throughput_varies": false, "reports_time": true, "batch": null, "timed_from": null, "bar_step": null, "bar_settles_in": 0}, "loss": {"first_step": 0, "last_step": 55, "readings": 0, "reported": false}, "raised": {"hang": false, "ended": false, "straggler": false, "straggler_at_checkpoint": false, "only_other_output": false}, "launches": {"current": {"number": 0, "resumed_from": 0, "last_step": 55, "finished": false, "evidence": [], "completed": false, "slurm_lines": [], "seen_at": 66.0, "watched": true, "total": 9000000, "point": null}, "ended": [], "failed_at": null, "fatal": false, "stepped_since_error": false, "starting": false, "loaded_step": null, "relaunched_at": null, "loaded": false, "recount": null, "loop": {"record": 55, "progress_at": 66.0, "advanced": true, "step": 55, "failures": 0, "furthest": -1, "failed_at": 0.0, "longest": 0.0, "after_stage": false, "reported": false, "actionable": false}, "unfinished": {"failed": null, "unreported": [], "found": 0}}, "fed_at": 66.0, "folder_changed_at": null, "checkpoints_before_folder": 0, "side_output": {"timings": []}, "printed_other_run": false, "saves": {"seconds": [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], "blocked": [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], "began_at": null, "trained_again_at": null, "pauses": [], "ended_at": 66.0, "in_background": 0.0, "after_backlog": false}}}');
INSERT INTO "attempts" VALUES('simulated/10@1800000395',1,1800000638.0,1800000670.0,'cancelled','{"job_key": "simulated/10@1800000395", "job_id": "10", "number": 1, "started_at": 1800000638.0, "nodes": ["n5", "n6"], "gpus": 0, "ended_at": 1800000670.0, "ending": "CANCELLED", "progress": {"first_step": 61, "last_step": 77, "total_steps": 9000000, "checkpoints_saved": 3, "last_checkpoint_step": 75, "loaded_checkpoint": true, "loaded_step": 60, "saving": false, "step_seconds": 2.0, "throughput": null, "loss": 2.4812, "first_position": null, "position": null, "within_epoch": false, "point": null, "checkpoint_within_epoch": false, "stride": 1, "ran_to_total": false}, "first_step_at": 1800000644.0, "last_step_at": 1800000670.0, "last_checkpoint_at": 1800000666.0, "failed_at": 1800000670.0, "diagnosis": {"category": "cancelled", "confidence": 0.8, "summary": "The job was cancelled.", "next_step": "", "signature": "CANCELLED:0:0", "evidence": [{"line": null, "text": "CANCELLED, exit code 0:0", "source": "Slurm"}], "suspect_nodes": [], "origin_nodes": [], "suspect_ranks": [], "blocked_ranks": [], "last_step": 77, "interrupted": true, "notes": [], "dumps": null, "second_opinion": null, "after_training": false, "guess": false, "stopped_on_request": false, "cancelled_in_slurm": [], "planned": false, "last_position": null, "uncaught": false, "training_end": null}, "faulty_nodes": [], "kept": [], "launches": [], "hidden_failure": false, "finished": false, "logs": [], "progress_files": [], "hang_limits": {"alarm_after": 120, "restart_after": 660}, "probe": null, "save_seconds": [0.0, 0.0], "save_blocked_seconds": [0.0, 0.0], "save_request": null, "signal_problem": "", "timing": {"launches": [{"launch": 0, "began_at": 1800000638.0, "timed_step": 64, "timed_step_at": 1800000644.0, "start_was_watched": true, "last_step_at": null, "kept_until": 1800000666.0, "kept_step": 75}], "gaps": [{"kind": "late", "began_at": 1800000670.0, "ended_at": null}], "expects_steps": true, "stride": 1, "steps_between_saves": 5}}','{"status": {"lifecycle": "ended", "resume_checked": true, "dump_reply": null, "dumps_not_before": null, "next_attempt": null, "next_cursor": null, "next_launch": null, "probes": {"count": 0, "silent_since": null, "next_at": 0.0, "verdict": null, "fingerprint": "", "first_seen_at": 0.0, "busy_at": null, "restart_due_at": null, "put_off_until": 0.0, "copied_at": null}, "stage_out": null}, "seen": {"job": {"job_id": "10", "user": "user", "uid": 1000, "state": "CANCELLED", "attempt": 1, "name": "requeued", "account": "", "comment": "slurmedic", "reason": "", "batch": true, "requeueable": true, "held_by_user": false, "submitted_at": 1800000516.0, "started_at": 1800000638.0, "ended_at": 1800000670.0, "eligible_at": 1800000637.0, "run_seconds": 0.0, "time_limit_seconds": null, "exit_code": 0, "exit_signal": 0, "work_dir": "/", "command": "", "log_paths": [], "dependencies": [], "any_dependency": false, "placements": [{"address": "10", "partitions": ["train"], "node_count": 2, "nodes": ["n5", "n6"], "required_nodes": [], "excluded_nodes": ["n4"], "features": "", "gres_per_node": [], "cpus_per_node": 0, "memory_mb_per_node": 0, "reservation": "", "gpus": 0, "number": 0, "tasks": 0, "tasks_per_node": 0, "cpus_per_task": 0, "exclusive": false}], "qos": "", "batch_host": "", "log_patterns": ["", ""]}, "cursor": {"offset": 1886}, "observed": 32.0, "run_seconds_at_look": null, "anomalies": [], "markers": {}, "wrote_output": true, "moved_at": 1800000668.0, "log_doubt": "", "open_files": [], "open_file_probes": 0, "shared_files": [], "progress_files": {"offsets": {}, "checkpoint_directories": [], "saved_at": 0.0, "shared_directories": []}, "steps_from_files": false, "stepless_at": null, "checkpoints_from_files": 0, "last_lines": ["iteration       74/ 9000000 | elapsed time per iteration (ms): 2000.0 | lm loss: 2.481200E+00 |", "iteration       75/ 9000000 | elapsed time per iteration (ms): 2000.0 | lm loss: 2.481200E+00 |", "successfully saved checkpoint from iteration 75 to /ckpt", "iteration       76/ 9000000 | elapsed time per iteration (ms): 2000.0 | lm loss: 2.481200E+00 |", "iteration       77/ 9000000 | elapsed time per iteration (ms): 2000.0 | lm loss: 2.481200E+00 |"]}, "version": 2, "monitor": {"silence": {"since": 26.0, "beats": 17, "heartbeat_at": null, "folder_saves": 0, "folder_saved_at": 0.0, "stride": 1, "pauses": 13, "guess": 2.0, "guess_until": 6, "arrivals": 0, "longest_between_output": 0.0, "worked_at": null, "stalls": 0}, "rhythm": {"recent": [2.0, 2.0, 2.0, 2.0, 2.0], "longest_today": 2.0, "longest_yesterday": 0.0, "today_lasted": 112.0, "outlived": 0.0, "longest_save": 0.0, "longest_silent_save": 0.0, "saved_step": 75, "save_interval": 5, "saves_are_regular": true, "cycle_seen": true, "counts_steps": true, "stalled_step": null, "stalls": 0, "longest_other_work": 0.0}, "tracker": {"counters": {"known": {"megatron//": {"priority": 90, "bar": false, "total": 9000000, "epoch": 0, "position": 77.0, "confirmed": true, "rises": 16, "lone_rises": 0, "fell_to": null, "outpaced": false, "in_steps": true, "varies": true, "per_epoch": false, "began_in_epoch": null}}, "leading": "megatron//"}, "first_step": 61, "last_step": 77, "total_steps": 9000000, "step_seconds": 2.0, "throughput": null, "loss": 2.4812, "finished": false, "expects_steps": false, "missed_start": false, "loaded_checkpoint": true, "loaded_step": 60, "checkpoints_saved": 3, "last_checkpoint_step": 75, "saving": false, "saving_step": null, "reports_saved": true, "other_work": "", "first_position": null, "position": null, "checkpoint_named_step": false, "in_last_epoch": false, "within_epoch": false, "recounted_since_save": false, "stride": 1, "saved_final": false}, "trouble": {"count": 0, "evidence": [], "last_at": 0.0, "fatal_at": null, "relaunched": false, "saving_after": false, "ordinary_lines": 0, "outputs": 0, "folder_saves": 0, "background": [], "steps": 0, "bar": {"arrival": -1.0, "until": 0, "redraws": 0}, "cleared_by_counter": false, "anonymous": false}, "asides": {"at": 0.0, "chatter": [], "shapes": [], "texts": []}, "speed": {"by_throughput": {"first_step": null, "window": [], "history": [], "retired": 0, "keep_every": 1, "baseline": 0.0, "noise": 0.0, "slow": false}, "by_time": {"first_step": 61, "window": [[71, 0.5], [73, 0.5], [75, 0.5], [77, 0.5]], "history": [], "retired": 0, "keep_every": 1, "baseline": 0.0, "noise": 0.0, "slow": false}, "throughput": null, "throughput_varies": false, "reports_time": true, "batch": null, "timed_from": null, "bar_step": null, "bar_settles_in": 0}, "loss": {"first_step": 0, "last_step": 77, "readings": 0, "reported": false}, "raised": {"hang": false, "ended": false, "straggler": false, "straggler_at_checkpoint": false, "only_other_output": false}, "launches": {"current": {"number": 0, "resumed_from": 60, "last_step": 77, "finished": false, "evidence": [], "completed": false, "slurm_lines": [], "seen_at": 26.0, "watched": true, "total": 9000000, "point": null}, "ended": [], "failed_at": null, "fatal": false, "stepped_since_error": false, "starting": false, "loaded_step": null, "relaunched_at": null, "loaded": false, "recount": null, "loop": {"record": 77, "progress_at": 26.0, "advanced": true, "step": 77, "failures": 0, "furthest": -1, "failed_at": 0.0, "longest": 0.0, "after_stage": false, "reported": false, "actionable": false}, "unfinished": {"failed": null, "unreported": [], "found": 0}}, "fed_at": 26.0, "folder_changed_at": null, "checkpoints_before_folder": 0, "side_output": {"timings": []}, "printed_other_run": false, "saves": {"seconds": [0.0, 0.0], "blocked": [0.0, 0.0], "began_at": null, "trained_again_at": null, "pauses": [], "ended_at": 22.0, "in_background": 0.0, "after_backlog": false}}}');
CREATE TABLE audit (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	at DOUBLE NOT NULL, 
	actor TEXT NOT NULL, 
	event TEXT NOT NULL, 
	summary TEXT NOT NULL, 
	job_key TEXT, 
	job_id TEXT, 
	user TEXT, 
	advice_id BIGINT, 
	detail JSON NOT NULL
);
INSERT INTO "audit" VALUES(1,1800000000.04,'controller','job.watched','Watching it by its comment, in act mode.','simulated/1@1800000000','1','user',NULL,'{}');
INSERT INTO "audit" VALUES(2,1800000000.04,'controller','job.watched','Watching it by its comment, in act mode.','simulated/2@1800000000','2','user',NULL,'{}');
INSERT INTO "audit" VALUES(3,1800000000.04,'controller','job.watched','Watching it by its comment, in act mode.','simulated/3@1800000000','3','user',NULL,'{}');
INSERT INTO "audit" VALUES(4,1800000000.04,'controller','job.watched','Watching it by its comment, in act mode.','simulated/4@1800000000','4','user',NULL,'{}');
INSERT INTO "audit" VALUES(5,1800000000.04,'controller','job.watched','Watching it by its comment, in act mode.','simulated/5@1800000000','5','user',NULL,'{}');
INSERT INTO "audit" VALUES(6,1800000000.04,'controller','job.watched','Watching it by its comment, in act mode.','simulated/6@1800000000','6','user',NULL,'{}');
INSERT INTO "audit" VALUES(7,1800000000.04,'controller','job.watched','Watching it by its comment, in act mode.','simulated/7@1800000000','7','user',NULL,'{}');
INSERT INTO "audit" VALUES(8,1800000000.04,'controller','job.watched','Watching it by its comment, in act mode.','simulated/8@1800000000','8','user',NULL,'{}');
INSERT INTO "audit" VALUES(9,1800000075.0,'operator','ack.standing','Standing acknowledgement for partition other, until revoked.',NULL,NULL,NULL,NULL,'{}');
INSERT INTO "audit" VALUES(10,1800000075.0,'operator','token.issued','Took an API token for 24 h.',NULL,NULL,'operator',NULL,'{}');
INSERT INTO "audit" VALUES(11,1800000080.14,'controller','attempt.failed','A GPU had an uncorrectable memory error (rank 0 on n2).','simulated/1@1800000000','1','user',NULL,'{"attempt": 0, "launch": 0, "state": "FAILED", "category": "gpu_hardware", "suspect_nodes": ["n2"], "seconds_to_detect": 5.140000104904175}');
INSERT INTO "audit" VALUES(12,1800000080.14,'controller','advice.created','A GPU had an uncorrectable memory error (rank 0 on n2). Restart at once. Excluding n2.','simulated/1@1800000000','1','user',1,'{"attempt": 0, "launch": 0, "action": "restart", "method": "requeue", "category": "gpu_hardware", "mode": "act", "status": "awaiting_ack", "exclude_nodes": ["n2"]}');
INSERT INTO "audit" VALUES(13,1800000080.14,'controller','attempt.failed','The program raised KeyError.','simulated/2@1800000000','2','user',NULL,'{"attempt": 0, "launch": 0, "state": "FAILED", "category": "user_error", "suspect_nodes": [], "seconds_to_detect": 5.140000104904175}');
INSERT INTO "audit" VALUES(14,1800000080.14,'controller','advice.created','The program raised KeyError. Not restarted: it would fail the same way again.','simulated/2@1800000000','2','user',2,'{"attempt": 0, "launch": 0, "action": "stop", "method": null, "category": "user_error", "mode": "act", "status": "observed", "exclude_nodes": []}');
INSERT INTO "audit" VALUES(15,1800000080.14,'controller','advice.waiting','Waiting: no operator has acknowledged it (acknowledgement check).','simulated/1@1800000000','1','user',1,'{"attempt": 0, "launch": 0, "action": "restart", "method": "requeue", "category": "gpu_hardware", "mode": "act", "status": "awaiting_ack", "exclude_nodes": ["n2"]}');
INSERT INTO "audit" VALUES(16,1800000100.0,'operator','ack.given','Acknowledged by operator.','simulated/1@1800000000','1','user',1,'{"attempt": 0, "launch": 0, "action": "restart", "method": "requeue", "category": "gpu_hardware", "mode": "act", "status": "awaiting_ack", "exclude_nodes": ["n2"]}');
INSERT INTO "audit" VALUES(17,1800000106.16,'controller','slurm.requeue','Asking Slurm to requeue attempt 0. Acknowledged by operator.','simulated/1@1800000000','1','user',1,'{"attempt": 0, "launch": 0, "action": "restart", "method": "requeue", "category": "gpu_hardware", "mode": "act", "status": "applying", "exclude_nodes": ["n2"]}');
INSERT INTO "audit" VALUES(18,1800000108.02,'controller','slurm.update','Starting it in 2 s, excluding n2. Acknowledged by operator.','simulated/1@1800000000','1','user',1,'{"attempt": 0, "launch": 0, "action": "restart", "method": "requeue", "category": "gpu_hardware", "mode": "act", "status": "applying", "exclude_nodes": ["n2"]}');
INSERT INTO "audit" VALUES(19,1800000108.18,'controller','advice.converged','Requeued as attempt 1.','simulated/1@1800000000','1','user',1,'{"attempt": 0, "launch": 0, "action": "restart", "method": "requeue", "category": "gpu_hardware", "mode": "act", "status": "converged", "exclude_nodes": ["n2"]}');
INSERT INTO "audit" VALUES(20,1800000118.0,'controller','attempt.resumed','Training resumed from the checkpoint of step 35. Step 36 came after 6 s; 2 steps lost.','simulated/1@1800000000','1','user',NULL,'{"attempt": 1, "launch": 0, "steps_lost": 2, "seconds_to_first_step": 6.0}');
INSERT INTO "audit" VALUES(21,1800000122.04,'controller','attempt.failed','A GPU had an uncorrectable memory error (rank 0 on n6).','simulated/3@1800000000','3','user',NULL,'{"attempt": 0, "launch": 0, "state": "FAILED", "category": "gpu_hardware", "suspect_nodes": ["n6"], "seconds_to_detect": 2.0399999618530273}');
INSERT INTO "audit" VALUES(22,1800000122.04,'controller','advice.created','A GPU had an uncorrectable memory error (rank 0 on n6). Not restarted: job 7 has taken over. Pending successors that are watched in act mode are to exclude n6.','simulated/3@1800000000','3','user',3,'{"attempt": 0, "launch": 0, "action": "handover", "method": null, "category": "gpu_hardware", "mode": "act", "status": "awaiting_ack", "exclude_nodes": ["n6"]}');
INSERT INTO "audit" VALUES(23,1800000122.04,'controller','advice.waiting','Waiting: no operator has acknowledged it (acknowledgement check).','simulated/3@1800000000','3','user',3,'{"attempt": 0, "launch": 0, "action": "handover", "method": null, "category": "gpu_hardware", "mode": "act", "status": "awaiting_ack", "exclude_nodes": ["n6"]}');
INSERT INTO "audit" VALUES(24,1800000145.0,'operator','ack.given','Acknowledged by operator.','simulated/3@1800000000','3','user',3,'{"attempt": 0, "launch": 0, "action": "handover", "method": null, "category": "gpu_hardware", "mode": "act", "status": "awaiting_ack", "exclude_nodes": ["n6"]}');
INSERT INTO "audit" VALUES(25,1800000150.16,'controller','slurm.update','Passing the exclusions of job 3 on to job 7. Acknowledged by operator.','simulated/3@1800000000','3','user',3,'{"attempt": 0, "launch": 0, "action": "handover", "method": null, "category": "gpu_hardware", "mode": "act", "status": "applying", "exclude_nodes": ["n6"]}');
INSERT INTO "audit" VALUES(26,1800000150.38,'controller','advice.converged','The exclusions were passed on.','simulated/3@1800000000','3','user',3,'{"attempt": 0, "launch": 0, "action": "handover", "method": null, "category": "gpu_hardware", "mode": "act", "status": "converged", "exclude_nodes": ["n6"]}');
INSERT INTO "audit" VALUES(27,1800000198.041,'controller','advice.created','No progress for 2 min at step 37 (the limit is 2 min). A restart will be considered if it stays silent for another 9 min.','simulated/4@1800000000','4','user',4,'{"attempt": 0, "launch": 0, "action": "notify", "method": null, "category": "hang", "mode": "act", "status": "observed", "exclude_nodes": []}');
INSERT INTO "audit" VALUES(28,1800000198.041,'controller','anomaly.hang','No progress for 2 min at step 37 (the limit is 2 min). A restart will be considered if it stays silent for another 9 min.','simulated/4@1800000000','4','user',NULL,'{"attempt": 0, "launch": 0}');
INSERT INTO "audit" VALUES(29,1800000242.04,'controller','attempt.failed','The job ended with exit code 2; no cause is known.','simulated/4@1800000000','4','user',NULL,'{"attempt": 0, "launch": 0, "state": "FAILED", "category": "process_crash", "suspect_nodes": [], "seconds_to_detect": 17.039999961853027}');
INSERT INTO "audit" VALUES(30,1800000242.04,'controller','advice.created','The job ended with exit code 2; no cause is known. Restart at once.','simulated/4@1800000000','4','user',5,'{"attempt": 0, "launch": 0, "action": "restart", "method": "requeue", "category": "process_crash", "mode": "act", "status": "awaiting_ack", "exclude_nodes": []}');
INSERT INTO "audit" VALUES(31,1800000242.04,'controller','advice.waiting','Waiting: no operator has acknowledged it (acknowledgement check).','simulated/4@1800000000','4','user',5,'{"attempt": 0, "launch": 0, "action": "restart", "method": "requeue", "category": "process_crash", "mode": "act", "status": "awaiting_ack", "exclude_nodes": []}');
INSERT INTO "audit" VALUES(32,1800000290.0,'operator','advice.rejected','Rejected by operator.','simulated/4@1800000000','4','user',5,'{"attempt": 0, "launch": 0, "action": "restart", "method": "requeue", "category": "process_crash", "mode": "act", "status": "rejected", "exclude_nodes": []}');
INSERT INTO "audit" VALUES(33,1800000318.0,'controller','attempt.ended','It ended COMPLETED.','simulated/6@1800000000','6','user',NULL,'{"attempt": 0, "launch": 0}');
INSERT INTO "audit" VALUES(34,1800000318.0,'controller','job.finished','It finished at step 155.','simulated/6@1800000000','6','user',NULL,'{"attempt": 0}');
INSERT INTO "audit" VALUES(35,1800000318.02,'controller','advice.created','Its parents have completed: 6.','simulated/8@1800000000','8','user',6,'{"attempt": 0, "launch": 0, "action": "release", "method": null, "category": "none", "mode": "act", "status": "awaiting_ack", "exclude_nodes": []}');
INSERT INTO "audit" VALUES(36,1800000318.02,'controller','advice.waiting','Waiting: no operator has acknowledged it (acknowledgement check).','simulated/8@1800000000','8','user',6,'{"attempt": 0, "launch": 0, "action": "release", "method": null, "category": "none", "mode": "act", "status": "awaiting_ack", "exclude_nodes": []}');
INSERT INTO "audit" VALUES(37,1800000375.0,'operator','advice.rejected','Rejected by operator.','simulated/8@1800000000','8','user',6,'{"attempt": 0, "launch": 0, "action": "release", "method": null, "category": "none", "mode": "act", "status": "rejected", "exclude_nodes": []}');
INSERT INTO "audit" VALUES(38,1800000420.02,'controller','job.watched','Watching it by its comment, in act mode.','simulated/9@1800000395','9','user',NULL,'{}');
INSERT INTO "audit" VALUES(39,1800000420.02,'controller','job.watched','Watching it by its comment, in act mode.','simulated/10@1800000395','10','user',NULL,'{}');
INSERT INTO "audit" VALUES(40,1800000470.065,'controller','attempt.failed','A GPU had an uncorrectable memory error (rank 0 on n3).','simulated/9@1800000395','9','user',NULL,'{"attempt": 0, "launch": 0, "state": "RUNNING", "category": "gpu_hardware", "suspect_nodes": ["n3"], "seconds_to_detect": 0.06500005722045898}');
INSERT INTO "audit" VALUES(41,1800000470.065,'controller','advice.created','A GPU had an uncorrectable memory error (rank 0 on n3). Restart at once. It keeps its allocation, with n5 in place of n3; if that fails, it is requeued.','simulated/9@1800000395','9','user',7,'{"attempt": 0, "launch": 0, "action": "restart", "method": "in_place", "category": "gpu_hardware", "mode": "act", "status": "awaiting_ack", "exclude_nodes": ["n3"]}');
INSERT INTO "audit" VALUES(42,1800000470.065,'controller','advice.waiting','Waiting: no operator has acknowledged it (acknowledgement check).','simulated/9@1800000395','9','user',7,'{"attempt": 0, "launch": 0, "action": "restart", "method": "in_place", "category": "gpu_hardware", "mode": "act", "status": "awaiting_ack", "exclude_nodes": ["n3"]}');
INSERT INTO "audit" VALUES(43,1800000472.0,'controller','exec.hold','Told the job''s supervisor: Advice 7 would restart the job in place; waiting up to 5 min for `slurmedic ack 7`.','simulated/9@1800000395','9','user',NULL,'{"attempt": 0}');
INSERT INTO "audit" VALUES(44,1800000495.0,'operator','ack.given','Acknowledged by operator.','simulated/9@1800000395','9','user',7,'{"attempt": 0, "launch": 0, "action": "restart", "method": "in_place", "category": "gpu_hardware", "mode": "act", "status": "awaiting_ack", "exclude_nodes": ["n3"]}');
INSERT INTO "audit" VALUES(45,1800000498.26,'controller','exec.prepare','Asking the job''s supervisor to end launch 0. Acknowledged by operator.','simulated/9@1800000395','9','user',7,'{"attempt": 0, "launch": 0, "action": "restart", "method": "in_place", "category": "gpu_hardware", "mode": "act", "status": "applying", "exclude_nodes": ["n3"]}');
INSERT INTO "audit" VALUES(46,1800000498.785,'controller','exec.start','Asking the job''s supervisor to start launch 1. Acknowledged by operator.','simulated/9@1800000395','9','user',7,'{"attempt": 0, "launch": 0, "action": "restart", "method": "in_place", "category": "gpu_hardware", "mode": "act", "status": "applying", "exclude_nodes": ["n3"]}');
INSERT INTO "audit" VALUES(47,1800000499.038,'controller','attempt.relaunched','Launch 0 ended at step 38 (gpu_hardware on n3). Launch 1 began in the same allocation.','simulated/9@1800000395','9','user',NULL,'{"attempt": 0, "launch": 1, "steps_lost": null, "nodes": ["n4", "n5"], "spare_nodes": []}');
INSERT INTO "audit" VALUES(48,1800000499.038,'controller','advice.converged','Restarted in place as launch 1, with n5 in place of n3.','simulated/9@1800000395','9','user',7,'{"attempt": 0, "launch": 0, "action": "restart", "method": "in_place", "category": "gpu_hardware", "mode": "act", "status": "converged", "exclude_nodes": ["n3"]}');
INSERT INTO "audit" VALUES(49,1800000502.0,'controller','attempt.resumed','Training resumed from the checkpoint of step 35. Step 36 came after 1.2 s; 3 steps lost.','simulated/9@1800000395','9','user',NULL,'{"attempt": 0, "launch": 1, "steps_lost": 3, "seconds_to_first_step": 1.194000005722046}');
INSERT INTO "audit" VALUES(50,1800000520.02,'controller','advice.created','A GPU had an uncorrectable memory error (rank 0 on n4). Slurm, the job itself or a person has requeued it. That counts as a restart, and is not repeated.','simulated/10@1800000395','10','user',8,'{"attempt": 0, "launch": 0, "action": "notify", "method": null, "category": "gpu_hardware", "mode": "act", "status": "observed", "exclude_nodes": []}');
INSERT INTO "audit" VALUES(51,1800000520.02,'controller','advice.created','A GPU had an uncorrectable memory error (rank 0 on n4). It has been requeued already. Excluding n4.','simulated/10@1800000395','10','user',9,'{"attempt": 1, "launch": 0, "action": "exclude", "method": null, "category": "gpu_hardware", "mode": "act", "status": "awaiting_ack", "exclude_nodes": ["n4"]}');
INSERT INTO "audit" VALUES(52,1800000520.02,'controller','advice.waiting','Waiting: no operator has acknowledged it (acknowledgement check).','simulated/10@1800000395','10','user',9,'{"attempt": 1, "launch": 0, "action": "exclude", "method": null, "category": "gpu_hardware", "mode": "act", "status": "awaiting_ack", "exclude_nodes": ["n4"]}');
INSERT INTO "audit" VALUES(53,1800000540.0,'operator','ack.given','Acknowledged by operator.','simulated/10@1800000395','10','user',9,'{"attempt": 1, "launch": 0, "action": "exclude", "method": null, "category": "gpu_hardware", "mode": "act", "status": "awaiting_ack", "exclude_nodes": ["n4"]}');
INSERT INTO "audit" VALUES(54,1800000546.14,'controller','slurm.update','Excluding n4 from attempt 1. Acknowledged by operator.','simulated/10@1800000395','10','user',9,'{"attempt": 1, "launch": 0, "action": "exclude", "method": null, "category": "gpu_hardware", "mode": "act", "status": "applying", "exclude_nodes": ["n4"]}');
INSERT INTO "audit" VALUES(55,1800000546.26,'controller','advice.converged','Updated attempt 1.','simulated/10@1800000395','10','user',9,'{"attempt": 1, "launch": 0, "action": "exclude", "method": null, "category": "gpu_hardware", "mode": "act", "status": "converged", "exclude_nodes": ["n4"]}');
INSERT INTO "audit" VALUES(56,1800000600.02,'controller','job.watched','Watching it by its comment, in act mode.','simulated/11@1800000560','11','user',NULL,'{}');
INSERT INTO "audit" VALUES(57,1800000634.14,'controller','advice.created','The job came within 98 s of its time limit. Ask its ranks for a checkpoint with SIGTERM, then restart it.','simulated/11@1800000560','11','user',10,'{"attempt": 0, "launch": 0, "action": "checkpoint", "method": null, "category": "time_limit", "mode": "act", "status": "awaiting_ack", "exclude_nodes": []}');
INSERT INTO "audit" VALUES(58,1800000634.14,'controller','advice.waiting','Waiting: no operator has acknowledged it (acknowledgement check).','simulated/11@1800000560','11','user',10,'{"attempt": 0, "launch": 0, "action": "checkpoint", "method": null, "category": "time_limit", "mode": "act", "status": "awaiting_ack", "exclude_nodes": []}');
INSERT INTO "audit" VALUES(59,1800000646.0,'controller','attempt.resumed','Training resumed from the checkpoint of step 60. Step 61 came after 6 s; 0 steps lost.','simulated/10@1800000395','10','user',NULL,'{"attempt": 1, "launch": 0, "steps_lost": 0, "seconds_to_first_step": 6.0}');
INSERT INTO "audit" VALUES(60,1800000650.0,'operator','advice.rejected','Rejected by operator.','simulated/11@1800000560','11','user',10,'{"attempt": 0, "launch": 0, "action": "checkpoint", "method": null, "category": "time_limit", "mode": "act", "status": "rejected", "exclude_nodes": []}');
INSERT INTO "audit" VALUES(61,1800000678.0,'controller','attempt.failed','The job was cancelled.','simulated/10@1800000395','10','user',NULL,'{"attempt": 1, "launch": 0, "state": "CANCELLED", "category": "cancelled", "suspect_nodes": [], "seconds_to_detect": 8.0}');
INSERT INTO "audit" VALUES(62,1800000678.0,'controller','advice.created','The job was cancelled. Not restarted: someone cancelled or signalled it.','simulated/10@1800000395','10','user',11,'{"attempt": 1, "launch": 0, "action": "stop", "method": null, "category": "cancelled", "mode": "act", "status": "observed", "exclude_nodes": []}');
INSERT INTO "audit" VALUES(63,1800000678.0,'controller','attempt.failed','The job was cancelled.','simulated/11@1800000560','11','user',NULL,'{"attempt": 0, "launch": 0, "state": "CANCELLED", "category": "cancelled", "suspect_nodes": [], "seconds_to_detect": 8.0}');
INSERT INTO "audit" VALUES(64,1800000678.0,'controller','advice.created','The job was cancelled. Not restarted: someone cancelled or signalled it.','simulated/11@1800000560','11','user',12,'{"attempt": 0, "launch": 0, "action": "stop", "method": null, "category": "cancelled", "mode": "act", "status": "observed", "exclude_nodes": []}');
INSERT INTO "audit" VALUES(65,1800000678.001,'controller','attempt.failed','The job was cancelled.','simulated/9@1800000395','9','user',NULL,'{"attempt": 0, "launch": 1, "state": "CANCELLED", "category": "cancelled", "suspect_nodes": [], "seconds_to_detect": 8.000999927520752}');
INSERT INTO "audit" VALUES(66,1800000678.001,'controller','advice.created','The job was cancelled. Not restarted: someone cancelled or signalled it.','simulated/9@1800000395','9','user',13,'{"attempt": 0, "launch": 1, "action": "stop", "method": null, "category": "cancelled", "mode": "act", "status": "observed", "exclude_nodes": []}');
INSERT INTO "audit" VALUES(67,1800000746.04,'controller','attempt.failed','A GPU had an uncorrectable memory error (rank 0 on n2).','simulated/5@1800000000','5','user',NULL,'{"attempt": 0, "launch": 0, "state": "FAILED", "category": "gpu_hardware", "suspect_nodes": ["n2"], "seconds_to_detect": 6.039999961853027}');
INSERT INTO "audit" VALUES(68,1800000746.04,'controller','advice.created','A GPU had an uncorrectable memory error (rank 0 on n2). Restart at once. Excluding n2.','simulated/5@1800000000','5','user',14,'{"attempt": 0, "launch": 0, "action": "restart", "method": "requeue", "category": "gpu_hardware", "mode": "act", "status": "awaiting_ack", "exclude_nodes": ["n2"]}');
INSERT INTO "audit" VALUES(69,1800000746.04,'controller','advice.waiting','Waiting: no operator has acknowledged it (acknowledgement check).','simulated/5@1800000000','5','user',14,'{"attempt": 0, "launch": 0, "action": "restart", "method": "requeue", "category": "gpu_hardware", "mode": "act", "status": "awaiting_ack", "exclude_nodes": ["n2"]}');
CREATE TABLE controls (
	id INTEGER NOT NULL, 
	revision BIGINT NOT NULL, 
	paused_by TEXT, 
	paused_at DOUBLE, 
	PRIMARY KEY (id)
);
INSERT INTO "controls" VALUES(1,8,NULL,NULL);
CREATE TABLE destinations (
	name TEXT NOT NULL, 
	position BIGINT NOT NULL, 
	PRIMARY KEY (name)
);
CREATE TABLE handovers (
	advice_id INTEGER NOT NULL, 
	successor_key TEXT NOT NULL, 
	PRIMARY KEY (advice_id, successor_key), 
	FOREIGN KEY(advice_id) REFERENCES advice (id) ON DELETE CASCADE
);
INSERT INTO "handovers" VALUES(3,'simulated/7@1800000000');
CREATE TABLE jobs (
	"key" TEXT NOT NULL, 
	cluster TEXT NOT NULL, 
	job_id TEXT NOT NULL, 
	user TEXT NOT NULL, 
	name TEXT NOT NULL, 
	partition TEXT NOT NULL, 
	state TEXT NOT NULL, 
	attempt INTEGER NOT NULL, 
	run TEXT NOT NULL, 
	family TEXT NOT NULL, 
	workflow TEXT, 
	enrolled BOOLEAN NOT NULL, 
	gone BOOLEAN NOT NULL, 
	first_seen_at DOUBLE NOT NULL, 
	updated_at DOUBLE NOT NULL, 
	record JSON NOT NULL, 
	watched BOOLEAN, 
	script TEXT, 
	resubmitted_as TEXT, 
	PRIMARY KEY ("key")
);
INSERT INTO "jobs" VALUES('simulated/1@1800000000','simulated','1','user','restarted','train','RUNNING',1,'simulated/user/restarted','simulated/user/restarted','restarted',1,0,1800000000.04,1800000118.0,'{"key": "simulated/1@1800000000", "cluster": "simulated", "job": {"job_id": "1", "user": "user", "uid": 1000, "state": "RUNNING", "attempt": 1, "name": "restarted", "account": "", "comment": "slurmedic:workflow=restarted,max_restarts=2", "reason": "", "batch": true, "requeueable": true, "held_by_user": false, "submitted_at": 1800000106.0, "started_at": 1800000110.0, "ended_at": null, "eligible_at": 1800000110.0, "run_seconds": 2.0, "time_limit_seconds": null, "exit_code": 0, "exit_signal": 0, "work_dir": "/", "command": "", "log_paths": [], "dependencies": [], "any_dependency": false, "placements": [{"address": "1", "partitions": ["train"], "node_count": 2, "nodes": ["n3", "n4"], "required_nodes": [], "excluded_nodes": ["n2"], "features": "", "gres_per_node": [], "cpus_per_node": 0, "memory_mb_per_node": 0, "reservation": "", "gpus": 0, "number": 0, "tasks": 0, "tasks_per_node": 0, "cpus_per_task": 0, "exclusive": false}], "qos": "", "batch_host": "", "log_patterns": ["", ""]}, "enrolment": "comment", "options": {"mode": null, "max_restarts": 2, "max_restarts_without_progress": null, "environment": null, "workflow": "restarted", "after": [], "continue_on_time_limit": false, "continue_on_success": false, "restart_on_silence": false, "no_restart_exit_code": null, "heartbeat": null, "checkpoint_dir": null, "dumps": null, "problem": "", "log": [], "checkpoint_signal": null, "checkpoint_lead": null, "hold_after_stop": null}, "mode": "act", "gone": false, "own_exclusions": [], "successors": [], "parents": [], "log_problem": "", "dependents": [], "hidden_failure_in": null, "stopped_early_in": null}',NULL,'#!/bin/sh
srun train
',NULL);
INSERT INTO "jobs" VALUES('simulated/2@1800000000','simulated','2','user','buggy','train','FAILED',0,'simulated/user/buggy','simulated/user/buggy','buggy',1,1,1800000000.04,1800000472.0,'{"key": "simulated/2@1800000000", "cluster": "simulated", "job": {"job_id": "2", "user": "user", "uid": 1000, "state": "FAILED", "attempt": 0, "name": "buggy", "account": "", "comment": "slurmedic:workflow=buggy,max_restarts=2", "reason": "", "batch": true, "requeueable": true, "held_by_user": false, "submitted_at": 1800000000.0, "started_at": 1800000000.0, "ended_at": 1800000075.0, "eligible_at": 1800000000.0, "run_seconds": 0.0, "time_limit_seconds": null, "exit_code": 2, "exit_signal": 0, "work_dir": "/", "command": "", "log_paths": [], "dependencies": [], "any_dependency": false, "placements": [{"address": "2", "partitions": ["train"], "node_count": 2, "nodes": ["n4", "n5"], "required_nodes": [], "excluded_nodes": [], "features": "", "gres_per_node": [], "cpus_per_node": 0, "memory_mb_per_node": 0, "reservation": "", "gpus": 0, "number": 0, "tasks": 0, "tasks_per_node": 0, "cpus_per_task": 0, "exclusive": false}], "qos": "", "batch_host": "", "log_patterns": ["", ""]}, "enrolment": "comment", "options": {"mode": null, "max_restarts": 2, "max_restarts_without_progress": null, "environment": null, "workflow": "buggy", "after": [], "continue_on_time_limit": false, "continue_on_success": false, "restart_on_silence": false, "no_restart_exit_code": null, "heartbeat": null, "checkpoint_dir": null, "dumps": null, "problem": "", "log": [], "checkpoint_signal": null, "checkpoint_lead": null, "hold_after_stop": null}, "mode": "act", "gone": true, "own_exclusions": [], "successors": [], "parents": [], "log_problem": "", "dependents": [], "hidden_failure_in": null, "stopped_early_in": null}',NULL,'#!/bin/sh
srun train
',NULL);
INSERT INTO "jobs" VALUES('simulated/3@1800000000','simulated','3','user','replaced','train','FAILED',0,'simulated/user/replaced','simulated/user/replaced','replaced',1,1,1800000000.04,1800000472.0,'{"key": "simulated/3@1800000000", "cluster": "simulated", "job": {"job_id": "3", "user": "user", "uid": 1000, "state": "FAILED", "attempt": 0, "name": "replaced", "account": "", "comment": "slurmedic:workflow=replaced,max_restarts=2", "reason": "", "batch": true, "requeueable": true, "held_by_user": false, "submitted_at": 1800000000.0, "started_at": 1800000000.0, "ended_at": 1800000120.0, "eligible_at": 1800000000.0, "run_seconds": 0.0, "time_limit_seconds": null, "exit_code": 2, "exit_signal": 0, "work_dir": "/", "command": "", "log_paths": [], "dependencies": [], "any_dependency": false, "placements": [{"address": "3", "partitions": ["train"], "node_count": 2, "nodes": ["n6", "n7"], "required_nodes": [], "excluded_nodes": [], "features": "", "gres_per_node": [], "cpus_per_node": 0, "memory_mb_per_node": 0, "reservation": "", "gpus": 0, "number": 0, "tasks": 0, "tasks_per_node": 0, "cpus_per_task": 0, "exclusive": false}], "qos": "", "batch_host": "", "log_patterns": ["", ""]}, "enrolment": "comment", "options": {"mode": null, "max_restarts": 2, "max_restarts_without_progress": null, "environment": null, "workflow": "replaced", "after": [], "continue_on_time_limit": false, "continue_on_success": false, "restart_on_silence": false, "no_restart_exit_code": null, "heartbeat": null, "checkpoint_dir": null, "dumps": null, "problem": "", "log": [], "checkpoint_signal": null, "checkpoint_lead": null, "hold_after_stop": null}, "mode": "act", "gone": true, "own_exclusions": [], "successors": ["7"], "parents": [], "log_problem": "", "dependents": [], "hidden_failure_in": null, "stopped_early_in": null}',NULL,'#!/bin/sh
srun train
',NULL);
INSERT INTO "jobs" VALUES('simulated/4@1800000000','simulated','4','user','rejected','train','FAILED',0,'simulated/user/rejected','simulated/user/rejected','rejected',1,1,1800000000.04,1800000548.0,'{"key": "simulated/4@1800000000", "cluster": "simulated", "job": {"job_id": "4", "user": "user", "uid": 1000, "state": "FAILED", "attempt": 0, "name": "rejected", "account": "", "comment": "slurmedic:workflow=rejected,max_restarts=2", "reason": "", "batch": true, "requeueable": true, "held_by_user": false, "submitted_at": 1800000000.0, "started_at": 1800000000.0, "ended_at": 1800000225.0, "eligible_at": 1800000000.0, "run_seconds": 0.0, "time_limit_seconds": null, "exit_code": 2, "exit_signal": 0, "work_dir": "/", "command": "", "log_paths": [], "dependencies": [], "any_dependency": false, "placements": [{"address": "4", "partitions": ["train"], "node_count": 2, "nodes": ["n0", "n1"], "required_nodes": [], "excluded_nodes": [], "features": "", "gres_per_node": [], "cpus_per_node": 0, "memory_mb_per_node": 0, "reservation": "", "gpus": 0, "number": 0, "tasks": 0, "tasks_per_node": 0, "cpus_per_task": 0, "exclusive": false}], "qos": "", "batch_host": "", "log_patterns": ["", ""]}, "enrolment": "comment", "options": {"mode": null, "max_restarts": 2, "max_restarts_without_progress": null, "environment": null, "workflow": "rejected", "after": [], "continue_on_time_limit": false, "continue_on_success": false, "restart_on_silence": false, "no_restart_exit_code": null, "heartbeat": null, "checkpoint_dir": null, "dumps": null, "problem": "", "log": [], "checkpoint_signal": null, "checkpoint_lead": null, "hold_after_stop": null}, "mode": "act", "gone": true, "own_exclusions": [], "successors": [], "parents": [], "log_problem": "", "dependents": [], "hidden_failure_in": null, "stopped_early_in": null}',NULL,'#!/bin/sh
srun train
',NULL);
INSERT INTO "jobs" VALUES('simulated/5@1800000000','simulated','5','user','waiting','train','FAILED',0,'simulated/user/waiting','simulated/user/waiting','waiting',1,0,1800000000.04,1800000752.0,'{"key": "simulated/5@1800000000", "cluster": "simulated", "job": {"job_id": "5", "user": "user", "uid": 1000, "state": "FAILED", "attempt": 0, "name": "waiting", "account": "", "comment": "slurmedic:workflow=waiting,max_restarts=2", "reason": "", "batch": true, "requeueable": true, "held_by_user": false, "submitted_at": 1800000000.0, "started_at": 1800000000.0, "ended_at": 1800000740.0, "eligible_at": 1800000000.0, "run_seconds": 0.0, "time_limit_seconds": null, "exit_code": 2, "exit_signal": 0, "work_dir": "/", "command": "", "log_paths": [], "dependencies": [], "any_dependency": false, "placements": [{"address": "5", "partitions": ["train"], "node_count": 2, "nodes": ["n2", "n3"], "required_nodes": [], "excluded_nodes": [], "features": "", "gres_per_node": [], "cpus_per_node": 0, "memory_mb_per_node": 0, "reservation": "", "gpus": 0, "number": 0, "tasks": 0, "tasks_per_node": 0, "cpus_per_task": 0, "exclusive": false}], "qos": "", "batch_host": "", "log_patterns": ["", ""]}, "enrolment": "comment", "options": {"mode": null, "max_restarts": 2, "max_restarts_without_progress": null, "environment": null, "workflow": "waiting", "after": [], "continue_on_time_limit": false, "continue_on_success": false, "restart_on_silence": false, "no_restart_exit_code": null, "heartbeat": null, "checkpoint_dir": null, "dumps": null, "problem": "", "log": [], "checkpoint_signal": null, "checkpoint_lead": null, "hold_after_stop": null}, "mode": "act", "gone": false, "own_exclusions": [], "successors": [], "parents": [], "log_problem": "", "dependents": [], "hidden_failure_in": null, "stopped_early_in": null}',NULL,'#!/bin/sh
srun train
',NULL);
INSERT INTO "jobs" VALUES('simulated/6@1800000000','simulated','6','user','parent','train','COMPLETED',0,'simulated/user/parent','simulated/user/parent','parent',1,1,1800000000.04,1800000662.0,'{"key": "simulated/6@1800000000", "cluster": "simulated", "job": {"job_id": "6", "user": "user", "uid": 1000, "state": "COMPLETED", "attempt": 0, "name": "parent", "account": "", "comment": "slurmedic:workflow=parent,max_restarts=2", "reason": "", "batch": true, "requeueable": true, "held_by_user": false, "submitted_at": 1800000000.0, "started_at": 1800000000.0, "ended_at": 1800000310.0, "eligible_at": 1800000000.0, "run_seconds": 0.0, "time_limit_seconds": null, "exit_code": 0, "exit_signal": 0, "work_dir": "/", "command": "", "log_paths": [], "dependencies": [], "any_dependency": false, "placements": [{"address": "6", "partitions": ["train"], "node_count": 2, "nodes": ["n4", "n5"], "required_nodes": [], "excluded_nodes": [], "features": "", "gres_per_node": [], "cpus_per_node": 0, "memory_mb_per_node": 0, "reservation": "", "gpus": 0, "number": 0, "tasks": 0, "tasks_per_node": 0, "cpus_per_task": 0, "exclusive": false}], "qos": "", "batch_host": "", "log_patterns": ["", ""]}, "enrolment": "comment", "options": {"mode": null, "max_restarts": 2, "max_restarts_without_progress": null, "environment": null, "workflow": "parent", "after": [], "continue_on_time_limit": false, "continue_on_success": false, "restart_on_silence": false, "no_restart_exit_code": null, "heartbeat": null, "checkpoint_dir": null, "dumps": null, "problem": "", "log": [], "checkpoint_signal": null, "checkpoint_lead": null, "hold_after_stop": null}, "mode": "act", "gone": true, "own_exclusions": [], "successors": [], "parents": [], "log_problem": "", "dependents": [], "hidden_failure_in": null, "stopped_early_in": null}',NULL,'#!/bin/sh
srun train
',NULL);
INSERT INTO "jobs" VALUES('simulated/7@1800000000','simulated','7','user','successor','train','PENDING',0,'simulated/7@1800000000','simulated/7@1800000000',NULL,1,0,1800000000.04,1800000152.0,'{"key": "simulated/7@1800000000", "cluster": "simulated", "job": {"job_id": "7", "user": "user", "uid": 1000, "state": "PENDING", "attempt": 0, "name": "successor", "account": "", "comment": "slurmedic", "reason": "BeginTime", "batch": true, "requeueable": true, "held_by_user": false, "submitted_at": 1800000000.0, "started_at": null, "ended_at": null, "eligible_at": 10000000000.0, "run_seconds": 0.0, "time_limit_seconds": null, "exit_code": 0, "exit_signal": 0, "work_dir": "/", "command": "", "log_paths": [], "dependencies": [], "any_dependency": false, "placements": [{"address": "7", "partitions": ["train"], "node_count": 2, "nodes": [], "required_nodes": [], "excluded_nodes": ["n6"], "features": "", "gres_per_node": [], "cpus_per_node": 0, "memory_mb_per_node": 0, "reservation": "", "gpus": 0, "number": 0, "tasks": 0, "tasks_per_node": 0, "cpus_per_task": 0, "exclusive": false}], "qos": "", "batch_host": "", "log_patterns": ["", ""]}, "enrolment": "comment", "options": {"mode": null, "max_restarts": null, "max_restarts_without_progress": null, "environment": null, "workflow": null, "after": [], "continue_on_time_limit": false, "continue_on_success": false, "restart_on_silence": false, "no_restart_exit_code": null, "heartbeat": null, "checkpoint_dir": null, "dumps": null, "problem": "", "log": [], "checkpoint_signal": null, "checkpoint_lead": null, "hold_after_stop": null}, "mode": "act", "gone": false, "own_exclusions": [], "successors": [], "parents": [], "log_problem": "", "dependents": [], "hidden_failure_in": null, "stopped_early_in": null}',NULL,'#!/bin/sh
srun train
',NULL);
INSERT INTO "jobs" VALUES('simulated/8@1800000000','simulated','8','user','child','train','PENDING',0,'simulated/8@1800000000','simulated/8@1800000000',NULL,1,0,1800000000.04,1800000320.0,'{"key": "simulated/8@1800000000", "cluster": "simulated", "job": {"job_id": "8", "user": "user", "uid": 1000, "state": "PENDING", "attempt": 0, "name": "child", "account": "", "comment": "slurmedic:after=6", "reason": "JobHeldUser", "batch": true, "requeueable": true, "held_by_user": true, "submitted_at": 1800000000.0, "started_at": null, "ended_at": null, "eligible_at": 10000000000.0, "run_seconds": 0.0, "time_limit_seconds": null, "exit_code": 0, "exit_signal": 0, "work_dir": "/", "command": "", "log_paths": [], "dependencies": [], "any_dependency": false, "placements": [{"address": "8", "partitions": ["train"], "node_count": 2, "nodes": [], "required_nodes": [], "excluded_nodes": [], "features": "", "gres_per_node": [], "cpus_per_node": 0, "memory_mb_per_node": 0, "reservation": "", "gpus": 0, "number": 0, "tasks": 0, "tasks_per_node": 0, "cpus_per_task": 0, "exclusive": false}], "qos": "", "batch_host": "", "log_patterns": ["", ""]}, "enrolment": "comment", "options": {"mode": null, "max_restarts": null, "max_restarts_without_progress": null, "environment": null, "workflow": null, "after": ["6"], "continue_on_time_limit": false, "continue_on_success": false, "restart_on_silence": false, "no_restart_exit_code": null, "heartbeat": null, "checkpoint_dir": null, "dumps": null, "problem": "", "log": [], "checkpoint_signal": null, "checkpoint_lead": null, "hold_after_stop": null}, "mode": "act", "gone": false, "own_exclusions": [], "successors": [], "parents": [{"reference": "6", "job_id": "6", "state": "COMPLETED"}], "log_problem": "", "dependents": [], "hidden_failure_in": null, "stopped_early_in": null}',NULL,'#!/bin/sh
srun train
',NULL);
INSERT INTO "jobs" VALUES('simulated/9@1800000395','simulated','9','user','spared','train','CANCELLED',0,'simulated/9@1800000395','simulated/9@1800000395',NULL,1,0,1800000420.02,1800000680.0,'{"key": "simulated/9@1800000395", "cluster": "simulated", "job": {"job_id": "9", "user": "user", "uid": 1000, "state": "CANCELLED", "attempt": 0, "name": "spared", "account": "", "comment": "slurmedic", "reason": "", "batch": true, "requeueable": true, "held_by_user": false, "submitted_at": 1800000395.0, "started_at": 1800000396.0, "ended_at": 1800000670.0, "eligible_at": 1800000395.0, "run_seconds": 0.0, "time_limit_seconds": null, "exit_code": 0, "exit_signal": 0, "work_dir": "/", "command": "", "log_paths": [], "dependencies": [], "any_dependency": false, "placements": [{"address": "9", "partitions": ["train"], "node_count": 3, "nodes": ["n3", "n4", "n5"], "required_nodes": [], "excluded_nodes": [], "features": "", "gres_per_node": [], "cpus_per_node": 0, "memory_mb_per_node": 0, "reservation": "", "gpus": 0, "number": 0, "tasks": 0, "tasks_per_node": 0, "cpus_per_task": 0, "exclusive": false}], "qos": "", "batch_host": "", "log_patterns": ["", ""]}, "enrolment": "comment", "options": {"mode": null, "max_restarts": null, "max_restarts_without_progress": null, "environment": null, "workflow": null, "after": [], "continue_on_time_limit": false, "continue_on_success": false, "restart_on_silence": false, "no_restart_exit_code": null, "heartbeat": null, "checkpoint_dir": null, "dumps": null, "problem": "", "log": [], "checkpoint_signal": null, "checkpoint_lead": null, "hold_after_stop": null}, "mode": "act", "gone": false, "own_exclusions": [], "successors": [], "parents": [], "log_problem": "", "dependents": [], "hidden_failure_in": null, "stopped_early_in": null}',NULL,'#!/bin/sh
',NULL);
INSERT INTO "jobs" VALUES('simulated/10@1800000395','simulated','10','user','requeued','train','CANCELLED',1,'simulated/10@1800000395','simulated/10@1800000395',NULL,1,0,1800000420.02,1800000680.0,'{"key": "simulated/10@1800000395", "cluster": "simulated", "job": {"job_id": "10", "user": "user", "uid": 1000, "state": "CANCELLED", "attempt": 1, "name": "requeued", "account": "", "comment": "slurmedic", "reason": "", "batch": true, "requeueable": true, "held_by_user": false, "submitted_at": 1800000516.0, "started_at": 1800000638.0, "ended_at": 1800000670.0, "eligible_at": 1800000637.0, "run_seconds": 0.0, "time_limit_seconds": null, "exit_code": 0, "exit_signal": 0, "work_dir": "/", "command": "", "log_paths": [], "dependencies": [], "any_dependency": false, "placements": [{"address": "10", "partitions": ["train"], "node_count": 2, "nodes": ["n5", "n6"], "required_nodes": [], "excluded_nodes": ["n4"], "features": "", "gres_per_node": [], "cpus_per_node": 0, "memory_mb_per_node": 0, "reservation": "", "gpus": 0, "number": 0, "tasks": 0, "tasks_per_node": 0, "cpus_per_task": 0, "exclusive": false}], "qos": "", "batch_host": "", "log_patterns": ["", ""]}, "enrolment": "comment", "options": {"mode": null, "max_restarts": null, "max_restarts_without_progress": null, "environment": null, "workflow": null, "after": [], "continue_on_time_limit": false, "continue_on_success": false, "restart_on_silence": false, "no_restart_exit_code": null, "heartbeat": null, "checkpoint_dir": null, "dumps": null, "problem": "", "log": [], "checkpoint_signal": null, "checkpoint_lead": null, "hold_after_stop": null}, "mode": "act", "gone": false, "own_exclusions": [], "successors": [], "parents": [], "log_problem": "", "dependents": [], "hidden_failure_in": null, "stopped_early_in": null}',NULL,'#!/bin/sh
',NULL);
INSERT INTO "jobs" VALUES('simulated/11@1800000560','simulated','11','user','asked','train','CANCELLED',0,'simulated/11@1800000560','simulated/11@1800000560',NULL,1,0,1800000600.02,1800000680.0,'{"key": "simulated/11@1800000560", "cluster": "simulated", "job": {"job_id": "11", "user": "user", "uid": 1000, "state": "CANCELLED", "attempt": 0, "name": "asked", "account": "", "comment": "slurmedic:continue_on_time_limit,checkpoint_signal=TERM,checkpoint_lead=100", "reason": "", "batch": true, "requeueable": true, "held_by_user": false, "submitted_at": 1800000560.0, "started_at": 1800000562.0, "ended_at": 1800000670.0, "eligible_at": 1800000560.0, "run_seconds": 0.0, "time_limit_seconds": 170.0, "exit_code": 0, "exit_signal": 0, "work_dir": "/", "command": "", "log_paths": [], "dependencies": [], "any_dependency": false, "placements": [{"address": "11", "partitions": ["train"], "node_count": 2, "nodes": ["n6", "n7"], "required_nodes": [], "excluded_nodes": [], "features": "", "gres_per_node": [], "cpus_per_node": 0, "memory_mb_per_node": 0, "reservation": "", "gpus": 0, "number": 0, "tasks": 0, "tasks_per_node": 0, "cpus_per_task": 0, "exclusive": false}], "qos": "", "batch_host": "", "log_patterns": ["", ""]}, "enrolment": "comment", "options": {"mode": null, "max_restarts": null, "max_restarts_without_progress": null, "environment": null, "workflow": null, "after": [], "continue_on_time_limit": true, "continue_on_success": false, "restart_on_silence": false, "no_restart_exit_code": null, "heartbeat": null, "checkpoint_dir": null, "dumps": null, "problem": "", "log": [], "checkpoint_signal": "TERM", "checkpoint_lead": 100, "hold_after_stop": null}, "mode": "act", "gone": false, "own_exclusions": [], "successors": [], "parents": [], "log_problem": "", "dependents": [], "hidden_failure_in": null, "stopped_early_in": null}',NULL,'#!/bin/sh
',NULL);
CREATE TABLE "node_faults" (
	job_key TEXT NOT NULL, 
	attempt INTEGER NOT NULL, 
	launch INTEGER NOT NULL, 
	node TEXT NOT NULL, 
	user TEXT NOT NULL, 
	job_id TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	category TEXT NOT NULL, 
	witness TEXT NOT NULL, 
	PRIMARY KEY (job_key, attempt, launch, node)
);
INSERT INTO "node_faults" VALUES('simulated/1@1800000000',0,0,'n2','user','1',1800000080.14,'gpu_hardware','log');
INSERT INTO "node_faults" VALUES('simulated/3@1800000000',0,0,'n6','user','3',1800000122.04,'gpu_hardware','log');
INSERT INTO "node_faults" VALUES('simulated/9@1800000395',0,0,'n3','user','9',1800000470.065,'gpu_hardware','log');
INSERT INTO "node_faults" VALUES('simulated/10@1800000395',0,0,'n4','user','10',1800000520.02,'gpu_hardware','log');
INSERT INTO "node_faults" VALUES('simulated/5@1800000000',0,0,'n2','user','5',1800000746.04,'gpu_hardware','log');
CREATE TABLE node_use (
	node TEXT NOT NULL, 
	hours DOUBLE NOT NULL, 
	at DOUBLE NOT NULL, 
	PRIMARY KEY (node)
);
INSERT INTO "node_use" VALUES('n2',2.26372995527973047691e-01,1800000746.04);
INSERT INTO "node_use" VALUES('n3',3.02478171884969671001e-01,1800000746.04);
INSERT INTO "node_use" VALUES('n4',2.16333063012385973244e-01,1800000678.001);
INSERT INTO "node_use" VALUES('n5',2.25221951891088234543e-01,1800000678.001);
INSERT INTO "node_use" VALUES('n6',7.22009898940985106463e-02,1800000678.0);
INSERT INTO "node_use" VALUES('n7',6.33121010052096200304e-02,1800000678.0);
INSERT INTO "node_use" VALUES('n0',0.0625,1800000242.04);
INSERT INTO "node_use" VALUES('n1',0.0625,1800000242.04);
CREATE TABLE outbox (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	destination TEXT NOT NULL, 
	recipient TEXT NOT NULL, 
	expires_at DOUBLE, 
	content JSON NOT NULL, 
	FOREIGN KEY(destination) REFERENCES destinations (name) ON DELETE CASCADE
);
CREATE TABLE samples (
	job_key TEXT NOT NULL, 
	attempt INTEGER NOT NULL, 
	at DOUBLE NOT NULL, 
	step BIGINT, 
	step_seconds DOUBLE, 
	throughput DOUBLE, 
	loss DOUBLE, 
	checkpoint BOOLEAN NOT NULL, 
	PRIMARY KEY (job_key, attempt, at), 
	FOREIGN KEY(job_key) REFERENCES jobs ("key") ON DELETE CASCADE
);
INSERT INTO "samples" VALUES('simulated/1@1800000000',0,1800000004.0,2,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/2@1800000000',0,1800000004.0,2,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/3@1800000000',0,1800000004.0,2,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/4@1800000000',0,1800000004.0,2,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000004.0,2,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000004.0,2,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',0,1800000010.0,5,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',0,1.80000000999999976158e+09,5,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/2@1800000000',0,1800000010.0,5,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/2@1800000000',0,1.80000000999999976158e+09,5,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/3@1800000000',0,1800000010.0,5,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/3@1800000000',0,1.80000000999999976158e+09,5,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/4@1800000000',0,1800000010.0,5,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/4@1800000000',0,1.80000000999999976158e+09,5,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000010.0,5,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000000999999976158e+09,5,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000010.0,5,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1.80000000999999976158e+09,5,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',0,1800000016.0,8,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',0,1.80000001999999976153e+09,10,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',0,1800000022.0,11,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/2@1800000000',0,1800000016.0,8,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/2@1800000000',0,1.80000001999999976153e+09,10,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/2@1800000000',0,1800000022.0,11,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/3@1800000000',0,1800000016.0,8,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/3@1800000000',0,1.80000001999999976153e+09,10,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/3@1800000000',0,1800000022.0,11,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/4@1800000000',0,1800000016.0,8,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/4@1800000000',0,1.80000001999999976153e+09,10,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/4@1800000000',0,1800000022.0,11,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000016.0,8,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000001999999976153e+09,10,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000022.0,11,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000016.0,8,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1.80000001999999976153e+09,10,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000022.0,11,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',0,1800000028.0,14,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',0,1.80000002999999976155e+09,15,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/2@1800000000',0,1800000028.0,14,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/2@1800000000',0,1.80000002999999976155e+09,15,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/3@1800000000',0,1800000028.0,14,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/3@1800000000',0,1.80000002999999976155e+09,15,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/4@1800000000',0,1800000028.0,14,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/4@1800000000',0,1.80000002999999976155e+09,15,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000028.0,14,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000002999999976155e+09,15,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000028.0,14,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1.80000002999999976155e+09,15,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',0,1800000034.0,17,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/2@1800000000',0,1800000034.0,17,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/3@1800000000',0,1800000034.0,17,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/4@1800000000',0,1800000034.0,17,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000034.0,17,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000034.0,17,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',0,1800000040.0,20,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',0,1.80000003999999976158e+09,20,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',0,1800000046.0,23,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/2@1800000000',0,1800000040.0,20,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/2@1800000000',0,1.80000003999999976158e+09,20,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/2@1800000000',0,1800000046.0,23,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/3@1800000000',0,1800000040.0,20,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/3@1800000000',0,1.80000003999999976158e+09,20,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/3@1800000000',0,1800000046.0,23,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/4@1800000000',0,1800000040.0,20,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/4@1800000000',0,1.80000003999999976158e+09,20,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/4@1800000000',0,1800000046.0,23,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000040.0,20,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000003999999976158e+09,20,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000046.0,23,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000040.0,20,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1.80000003999999976158e+09,20,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000046.0,23,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',0,1.80000004999999976152e+09,25,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',0,1800000052.0,26,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/2@1800000000',0,1.80000004999999976152e+09,25,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/2@1800000000',0,1800000052.0,26,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/3@1800000000',0,1.80000004999999976152e+09,25,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/3@1800000000',0,1800000052.0,26,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/4@1800000000',0,1.80000004999999976152e+09,25,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/4@1800000000',0,1800000052.0,26,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000004999999976152e+09,25,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000052.0,26,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1.80000004999999976152e+09,25,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000052.0,26,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',0,1800000058.0,29,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',0,1.80000005999999976163e+09,30,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/2@1800000000',0,1800000058.0,29,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/2@1800000000',0,1.80000005999999976163e+09,30,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/3@1800000000',0,1800000058.0,29,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/3@1800000000',0,1.80000005999999976163e+09,30,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/4@1800000000',0,1800000058.0,29,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/4@1800000000',0,1.80000005999999976163e+09,30,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000058.0,29,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000005999999976163e+09,30,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000058.0,29,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1.80000005999999976163e+09,30,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',0,1800000064.0,32,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',0,1800000070.0,35,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',0,1.80000006999999976158e+09,35,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/2@1800000000',0,1800000064.0,32,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/2@1800000000',0,1800000070.0,35,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/2@1800000000',0,1.80000006999999976158e+09,35,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/3@1800000000',0,1800000064.0,32,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/3@1800000000',0,1800000070.0,35,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/3@1800000000',0,1.80000006999999976158e+09,35,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/4@1800000000',0,1800000064.0,32,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/4@1800000000',0,1800000070.0,35,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/4@1800000000',0,1.80000006999999976158e+09,35,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000064.0,32,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000070.0,35,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000006999999976158e+09,35,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000064.0,32,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000070.0,35,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1.80000006999999976158e+09,35,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/3@1800000000',0,1800000076.0,38,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000076.0,38,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000076.0,38,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',0,1800000074.0,37,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/2@1800000000',0,1800000074.0,37,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/3@1800000000',0,1.8000000799999997616e+09,40,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/3@1800000000',0,1800000082.0,41,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/4@1800000000',0,1800000074.0,37,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.8000000799999997616e+09,40,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000082.0,41,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1.8000000799999997616e+09,40,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000082.0,41,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/3@1800000000',0,1800000088.0,44,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/3@1800000000',0,1.80000008999999976154e+09,45,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/3@1800000000',0,1800000094.0,47,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000088.0,44,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000008999999976154e+09,45,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000094.0,47,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000088.0,44,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1.80000008999999976154e+09,45,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000094.0,47,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/3@1800000000',0,1800000100.0,50,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/3@1800000000',0,1.80000009999999976157e+09,50,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000100.0,50,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000009999999976157e+09,50,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000100.0,50,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1.80000009999999976157e+09,50,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/3@1800000000',0,1800000106.0,53,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/3@1800000000',0,1.80000010999999976151e+09,55,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/3@1800000000',0,1800000112.0,56,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000106.0,53,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000010999999976151e+09,55,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000112.0,56,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000106.0,53,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1.80000010999999976151e+09,55,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000112.0,56,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000116.0,39,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000011799999976155e+09,40,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/3@1800000000',0,1800000118.0,59,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000118.0,59,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000118.0,59,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/3@1800000000',0,1.80000011999999976163e+09,60,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000122.0,42,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/3@1800000000',0,1800000120.0,60,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000011999999976163e+09,60,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000124.0,62,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1.80000011999999976163e+09,60,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000124.0,62,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000128.0,45,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000012799999976158e+09,45,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000134.0,48,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000130.0,65,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000012999999976157e+09,65,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000130.0,65,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1.80000012999999976157e+09,65,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000013799999976152e+09,50,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000140.0,51,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000136.0,68,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000013999999976159e+09,70,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000142.0,71,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000136.0,68,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1.80000013999999976159e+09,70,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000142.0,71,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000146.0,54,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000014799999976163e+09,55,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000148.0,74,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000014999999976162e+09,75,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000148.0,74,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1.80000014999999976162e+09,75,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000152.0,57,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000158.0,60,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000015799999976157e+09,60,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000154.0,77,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000154.0,77,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000164.0,63,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000160.0,80,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000015999999976156e+09,80,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000166.0,83,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000160.0,80,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1.80000015999999976156e+09,80,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000166.0,83,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.8000001679999997616e+09,65,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000170.0,66,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000016999999976159e+09,85,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000172.0,86,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1.80000016999999976159e+09,85,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000172.0,86,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000176.0,69,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000017799999976163e+09,70,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000178.0,89,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000017999999976153e+09,90,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000178.0,89,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1.80000017999999976153e+09,90,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000182.0,72,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000188.0,75,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000018799999976157e+09,75,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000184.0,92,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000190.0,95,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000018999999976156e+09,95,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000184.0,92,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000190.0,95,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1.80000018999999976156e+09,95,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000194.0,78,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.8000001979999997616e+09,80,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000196.0,98,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000196.0,98,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000200.0,81,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000206.0,84,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.8000001999999997615e+09,100,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000202.0,101,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1.8000001999999997615e+09,100,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000202.0,101,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000020799999976154e+09,85,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000212.0,87,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000208.0,104,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000020999999976161e+09,105,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000214.0,107,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000208.0,104,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1.80000020999999976161e+09,105,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000214.0,107,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000218.0,90,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000021799999976156e+09,90,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000220.0,110,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000021999999976155e+09,110,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000220.0,110,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1.80000021999999976155e+09,110,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000224.0,93,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.8000002279999997615e+09,95,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000230.0,96,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000226.0,113,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000022999999976158e+09,115,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000226.0,113,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1.80000022999999976158e+09,115,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000236.0,99,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000023799999976162e+09,100,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000232.0,116,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000238.0,119,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000232.0,116,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000238.0,119,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000242.0,102,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000023999999976161e+09,120,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000244.0,122,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1.80000023999999976161e+09,120,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000244.0,122,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000248.0,105,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000024799999976156e+09,105,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000254.0,108,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000250.0,125,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000024999999976155e+09,125,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000250.0,125,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1.80000024999999976155e+09,125,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000025799999976159e+09,110,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000260.0,111,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000256.0,128,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000025999999976166e+09,130,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000262.0,131,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000256.0,128,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1.80000025999999976166e+09,130,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000262.0,131,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000266.0,114,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000026799999976153e+09,115,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000268.0,134,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.8000002699999997616e+09,135,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000268.0,134,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1.8000002699999997616e+09,135,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000272.0,117,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000278.0,120,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000027799999976155e+09,120,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000274.0,137,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000274.0,137,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000284.0,123,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000280.0,140,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000027999999976163e+09,140,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000286.0,143,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000280.0,140,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1.80000027999999976163e+09,140,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000286.0,143,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000028799999976167e+09,125,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000290.0,126,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000028999999976157e+09,145,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000292.0,146,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1.80000028999999976157e+09,145,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000292.0,146,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000296.0,129,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000029799999976161e+09,130,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000298.0,149,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.8000002999999997616e+09,150,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000298.0,149,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1.8000002999999997616e+09,150,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000302.0,132,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000308.0,135,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000030799999976164e+09,135,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000304.0,152,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000310.0,155,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000030999999976154e+09,155,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000304.0,152,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1800000310.0,155,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/6@1800000000',0,1.80000030999999976154e+09,155,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000314.0,138,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000031799999976158e+09,140,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000316.0,158,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000320.0,141,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000326.0,144,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000031999999976157e+09,160,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000322.0,161,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.8000003279999997616e+09,145,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000332.0,147,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000328.0,164,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000032999999976151e+09,165,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000334.0,167,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000338.0,150,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000033799999976154e+09,150,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000340.0,170,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000033999999976153e+09,170,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000344.0,153,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000034799999976157e+09,155,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000350.0,156,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000346.0,173,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000034999999976165e+09,175,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000356.0,159,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000035799999976151e+09,160,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000352.0,176,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000358.0,179,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000362.0,162,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000035999999976159e+09,180,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000364.0,182,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000368.0,165,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000036799999976154e+09,165,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000374.0,168,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000370.0,185,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000036999999976162e+09,185,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000037799999976148e+09,170,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000380.0,171,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000376.0,188,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000037999999976156e+09,190,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000382.0,191,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000386.0,174,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000038799999976159e+09,175,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000388.0,194,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000038999999976158e+09,195,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000392.0,177,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000398.0,180,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000039799999976162e+09,180,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000394.0,197,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000404.0,183,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000400.0,200,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000039999999976152e+09,200,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000406.0,203,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000040799999976156e+09,185,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000410.0,186,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000040999999976164e+09,205,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000412.0,206,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000418.0,209,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000041999999976158e+09,210,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000416.0,189,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000041799999976159e+09,190,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000422.0,192,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000424.0,212,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000430.0,215,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000042999999976161e+09,215,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1800000424.0,15,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1.80000042399999976155e+09,15,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1800000430.0,18,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/10@1800000395',0,1800000424.0,15,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/10@1800000395',0,1.80000042399999976155e+09,15,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/10@1800000395',0,1800000430.0,18,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000428.0,195,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000042799999976153e+09,195,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000436.0,218,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1.8000004339999997615e+09,20,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1800000436.0,21,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/10@1800000395',0,1.8000004339999997615e+09,20,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/10@1800000395',0,1800000436.0,21,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000434.0,198,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000043799999976164e+09,200,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000043999999976155e+09,220,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000442.0,221,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1800000442.0,24,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1.80000044399999976161e+09,25,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/10@1800000395',0,1800000442.0,24,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/10@1800000395',0,1.80000044399999976161e+09,25,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000440.0,201,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000446.0,204,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000448.0,224,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000044999999976157e+09,225,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000454.0,227,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1800000448.0,27,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1800000454.0,30,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1.80000045399999976155e+09,30,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/10@1800000395',0,1800000448.0,27,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/10@1800000395',0,1800000454.0,30,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/10@1800000395',0,1.80000045399999976155e+09,30,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000044799999976159e+09,205,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000452.0,207,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000460.0,230,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.8000004599999997616e+09,230,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1800000460.0,33,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/10@1800000395',0,1800000460.0,33,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000458.0,210,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000045799999976161e+09,210,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1.80000046399999976158e+09,35,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1800000466.0,36,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/10@1800000395',0,1.80000046399999976158e+09,35,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/10@1800000395',0,1800000466.0,36,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000464.0,213,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000046799999976155e+09,215,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000470.0,216,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000466.0,233,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000046999999976154e+09,235,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1800000470.0,38,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/10@1800000395',0,1800000472.0,39,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/10@1800000395',0,1.8000004739999997616e+09,40,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/10@1800000395',0,1800000478.0,42,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000476.0,219,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000047799999976158e+09,220,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000472.0,236,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000478.0,239,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/10@1800000395',0,1800000484.0,45,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/10@1800000395',0,1.80000048399999976155e+09,45,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000482.0,222,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000047999999976157e+09,240,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000484.0,242,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/10@1800000395',0,1800000490.0,48,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/10@1800000395',0,1.80000049399999976166e+09,50,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000488.0,225,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000048799999976161e+09,225,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000494.0,228,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000490.0,245,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000048999999976151e+09,245,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1800000502.0,37,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/10@1800000395',0,1800000496.0,51,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/10@1800000395',0,1800000502.0,54,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000049799999976155e+09,230,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000500.0,231,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000496.0,248,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000049999999976162e+09,250,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000502.0,251,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1800000508.0,40,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1.80000050799999976158e+09,40,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/10@1800000395',0,1.8000005039999997616e+09,55,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/10@1800000395',0,1800000508.0,57,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000506.0,234,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000050799999976158e+09,235,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000508.0,254,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000050999999976156e+09,255,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/10@1800000395',0,1800000514.0,60,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/10@1800000395',0,1.80000051399999976163e+09,60,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1800000514.0,43,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1.80000051799999976152e+09,45,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1800000520.0,46,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000512.0,237,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000518.0,240,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000051799999976152e+09,240,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000514.0,257,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000520.0,260,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000051999999976159e+09,260,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1800000526.0,49,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000524.0,243,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000526.0,263,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1.80000052799999976163e+09,50,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1800000532.0,52,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000052799999976163e+09,245,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000530.0,246,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000052999999976153e+09,265,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000532.0,266,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1800000538.0,55,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1.80000053799999976157e+09,55,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000536.0,249,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000053799999976157e+09,250,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000538.0,269,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000053999999976156e+09,270,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000542.0,252,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1800000544.0,58,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1.8000005479999997616e+09,60,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1800000550.0,61,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000548.0,255,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.8000005479999997616e+09,255,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000544.0,272,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000550.0,275,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000054999999976167e+09,275,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1800000556.0,64,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1.80000055799999976154e+09,65,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000554.0,258,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000055799999976154e+09,260,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000556.0,278,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1800000562.0,67,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000560.0,261,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000566.0,264,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000055999999976161e+09,280,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000562.0,281,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1800000568.0,70,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1.80000056799999976157e+09,70,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1800000574.0,73,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000056799999976157e+09,265,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000572.0,267,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000568.0,284,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000056999999976164e+09,285,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000574.0,287,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1.80000057799999976151e+09,75,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1800000580.0,76,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000578.0,270,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000057799999976151e+09,270,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000580.0,290,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000057999999976158e+09,290,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1800000586.0,79,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1.80000058799999976162e+09,80,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000584.0,273,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000058799999976162e+09,275,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000590.0,276,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000586.0,293,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000058999999976161e+09,295,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1800000592.0,82,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1800000598.0,85,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1.80000059799999976165e+09,85,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000596.0,279,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000059799999976165e+09,280,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000592.0,296,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000598.0,299,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000059999999976155e+09,300,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000606.0,303,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1800000604.0,88,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/11@1800000560',0,1800000604.0,22,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000602.0,282,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000060999999976158e+09,305,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000614.0,307,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1.80000060799999976159e+09,90,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1800000610.0,91,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/11@1800000560',0,1800000610.0,25,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/11@1800000560',0,1.80000060999999976158e+09,25,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000608.0,285,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000060799999976159e+09,285,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000614.0,288,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000061999999976152e+09,310,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000622.0,311,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1800000616.0,94,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1.80000061799999976162e+09,95,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1800000622.0,97,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/11@1800000560',0,1800000616.0,28,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/11@1800000560',0,1.80000061999999976152e+09,30,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/11@1800000560',0,1800000622.0,31,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000061799999976162e+09,290,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000620.0,291,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000630.0,315,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000062999999976155e+09,315,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1800000628.0,100,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1.80000062799999976156e+09,100,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/11@1800000560',0,1800000628.0,34,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/11@1800000560',0,1.80000062999999976155e+09,35,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000626.0,294,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000062799999976156e+09,295,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000638.0,319,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1800000634.0,103,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1.80000063799999976158e+09,105,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/11@1800000560',0,1800000634.0,37,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000632.0,297,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000638.0,300,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000063799999976158e+09,300,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000063999999976149e+09,320,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000646.0,323,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1800000640.0,106,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1800000646.0,109,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/10@1800000395',1,1800000644.0,64,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/10@1800000395',1,1.80000064599999976162e+09,65,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/11@1800000560',0,1800000640.0,40,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/11@1800000560',0,1.80000063999999976149e+09,40,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/11@1800000560',0,1800000646.0,43,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000644.0,303,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.8000006499999997616e+09,325,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000654.0,327,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1.80000064799999976153e+09,110,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1800000652.0,112,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/10@1800000395',1,1800000650.0,67,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/11@1800000560',0,1.8000006499999997616e+09,45,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/11@1800000560',0,1800000652.0,46,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000064799999976153e+09,305,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000650.0,306,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1800000658.0,115,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1.80000065799999976155e+09,115,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/10@1800000395',1,1800000656.0,70,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/10@1800000395',1,1.80000065599999976156e+09,70,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/11@1800000560',0,1800000658.0,49,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/11@1800000560',0,1.80000065999999976163e+09,50,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000656.0,309,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000065799999976155e+09,310,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000065999999976163e+09,330,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/10@1800000395',1,1800000662.0,73,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000662.0,312,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000662.0,331,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1800000664.0,118,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1.80000066799999976149e+09,120,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/9@1800000395',0,1800000670.0,121,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/10@1800000395',1,1.80000066599999976159e+09,75,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/10@1800000395',1,1800000668.0,76,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/11@1800000560',0,1800000664.0,52,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/11@1800000560',0,1800000670.0,55,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/11@1800000560',0,1.80000066999999976157e+09,55,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000668.0,315,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000066799999976149e+09,315,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000670.0,335,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000066999999976157e+09,335,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/10@1800000395',1,1800000670.0,77,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000674.0,318,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000067799999976161e+09,320,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000678.0,339,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000680.0,321,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000686.0,324,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.8000006799999997616e+09,340,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000686.0,343,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000068799999976155e+09,325,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000692.0,327,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000068999999976154e+09,345,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000694.0,347,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000698.0,330,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000069799999976158e+09,330,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000069999999976165e+09,350,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000702.0,351,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000704.0,333,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.8000007079999997616e+09,335,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000710.0,336,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000710.0,355,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000070999999976159e+09,355,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000718.0,340,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000071799999976154e+09,340,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000718.0,359,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000726.0,344,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000071999999976162e+09,360,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000726.0,363,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000072799999976166e+09,345,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000734.0,348,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000072999999976156e+09,365,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000734.0,367,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.8000007379999997616e+09,350,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000742.0,352,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1.80000073999999976159e+09,370,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/5@1800000000',0,1800000740.0,370,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000074799999976163e+09,355,NULL,NULL,NULL,1);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000750.0,356,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1800000758.0,360,2.0,NULL,2.4812,0);
INSERT INTO "samples" VALUES('simulated/1@1800000000',1,1.80000075799999976157e+09,360,NULL,NULL,NULL,1);
CREATE TABLE standing_acks (
	partition TEXT NOT NULL, 
	given_by TEXT NOT NULL, 
	given_at DOUBLE NOT NULL, 
	expires_at DOUBLE, 
	PRIMARY KEY (partition)
);
INSERT INTO "standing_acks" VALUES('other','operator',1800000075.0,NULL);
CREATE TABLE "tallies" (
	job_key TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	launch INTEGER NOT NULL, 
	is_last BOOLEAN NOT NULL, 
	user TEXT NOT NULL, 
	nodes INTEGER NOT NULL, 
	gpus INTEGER NOT NULL, 
	spare_gpus INTEGER NOT NULL, 
	started_at DOUBLE NOT NULL, 
	ended_at DOUBLE, 
	day INTEGER, 
	category TEXT, 
	interrupted BOOLEAN NOT NULL, 
	stopped_at DOUBLE, 
	stalled DOUBLE NOT NULL, 
	unsaved DOUBLE NOT NULL, 
	redone DOUBLE, 
	restarting DOUBLE NOT NULL, 
	unmeasured DOUBLE NOT NULL, 
	answered_at DOUBLE, 
	resumed_at DOUBLE, 
	trained_until DOUBLE, 
	PRIMARY KEY (job_key, number, launch), 
	FOREIGN KEY(job_key) REFERENCES jobs ("key") ON DELETE CASCADE
)
 WITHOUT ROWID

;
INSERT INTO "tallies" VALUES('simulated/10@1800000395',0,0,1,'user',2,0,0,1800000396.0,1800000516.0,20833,'gpu_hardware',1,1800000514.0,0.0,0.0,NULL,0.0,0.0,1800000516.0,1800000638.0,1800000670.0);
INSERT INTO "tallies" VALUES('simulated/10@1800000395',1,0,1,'user',2,0,0,1800000638.0,1800000670.0,20833,NULL,0,NULL,0.0,0.0,NULL,0.0,0.0,1800000670.0,NULL,NULL);
INSERT INTO "tallies" VALUES('simulated/11@1800000560',0,0,1,'user',2,0,0,1800000562.0,1800000670.0,20833,NULL,0,NULL,0.0,0.0,NULL,0.0,0.0,1800000670.0,NULL,NULL);
INSERT INTO "tallies" VALUES('simulated/1@1800000000',0,0,1,'user',2,0,0,1800000000.0,1800000075.0,20833,'gpu_hardware',1,1800000074.0,0.0,4.0,NULL,0.0,0.0,1800000106.0,1800000110.0,1800000758.0);
INSERT INTO "tallies" VALUES('simulated/1@1800000000',1,0,1,'user',2,0,0,1800000110.0,NULL,NULL,NULL,0,NULL,0.0,0.0,NULL,0.0,0.0,NULL,NULL,NULL);
INSERT INTO "tallies" VALUES('simulated/2@1800000000',0,0,1,'user',2,0,0,1800000000.0,1800000075.0,20833,'user_error',0,1800000074.0,0.0,4.0,NULL,0.0,0.0,NULL,NULL,NULL);
INSERT INTO "tallies" VALUES('simulated/3@1800000000',0,0,1,'user',2,0,0,1800000000.0,1800000120.0,20833,'gpu_hardware',1,1800000120.0,0.0,0.0,NULL,0.0,0.0,NULL,NULL,NULL);
INSERT INTO "tallies" VALUES('simulated/4@1800000000',0,0,1,'user',2,0,0,1800000000.0,1800000225.0,20833,'process_crash',1,1800000074.0,0.0,4.0,NULL,0.0,0.0,NULL,NULL,NULL);
INSERT INTO "tallies" VALUES('simulated/5@1800000000',0,0,1,'user',2,0,0,1800000000.0,1800000740.0,20833,'gpu_hardware',1,1800000740.0,0.0,0.0,NULL,0.0,0.0,NULL,NULL,NULL);
INSERT INTO "tallies" VALUES('simulated/6@1800000000',0,0,1,'user',2,0,0,1800000000.0,1800000310.0,20833,NULL,0,NULL,0.0,0.0,NULL,0.0,0.0,NULL,NULL,NULL);
INSERT INTO "tallies" VALUES('simulated/9@1800000395',0,0,0,'user',2,0,0,1800000396.0,1800000498.0,20833,'gpu_hardware',1,1800000470.0,0.0,6.0,NULL,0.0,0.0,NULL,1800000498.0,1800000670.0);
INSERT INTO "tallies" VALUES('simulated/9@1800000395',0,1,1,'user',2,0,0,1800000498.0,1800000670.0,20833,NULL,0,NULL,0.0,0.0,NULL,0.0,0.0,1800000670.0,NULL,NULL);
CREATE TABLE tokens (
	digest TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	user TEXT NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	PRIMARY KEY (digest)
);
INSERT INTO "tokens" VALUES('2c0aad5db393122cae70c64ba334675d3140df1eba4e9424d651ed2d03aa0aa7','smt','operator',1800086475.0);
CREATE INDEX ix_audit_at ON audit (at);
CREATE INDEX ix_audit_job_key ON audit (job_key);
CREATE INDEX ix_audit_user ON audit (user);
CREATE INDEX ix_jobs_first_seen_at ON jobs (first_seen_at);
CREATE INDEX ix_jobs_gone ON jobs (gone);
CREATE INDEX ix_jobs_job_id ON jobs (job_id);
CREATE INDEX ix_jobs_run ON jobs (run);
CREATE INDEX ix_jobs_updated_at ON jobs (updated_at);
CREATE INDEX ix_jobs_user ON jobs (user);
CREATE INDEX ix_advice_created_at ON advice (created_at);
CREATE INDEX ix_advice_status ON advice (status);
CREATE INDEX ix_advice_user ON advice (user);
CREATE INDEX ix_attempts_failed_at ON attempts (failed_at);
CREATE INDEX ix_handovers_successor_key ON handovers (successor_key);
CREATE INDEX ix_tokens_user ON tokens (user);
CREATE INDEX ix_advice_queue ON advice (status, user);
CREATE INDEX ix_advice_outcomes ON advice (slot, status, job_key, attempt, created_at);
CREATE INDEX ix_jobs_listing ON jobs (first_seen_at, "key", user, enrolled, gone, state, attempt, job_id, name, partition, workflow);
CREATE INDEX ix_jobs_listing_of_user ON jobs (user, first_seen_at, "key", enrolled, gone, state, attempt, job_id, name, partition, workflow);
CREATE INDEX ix_jobs_workflows ON jobs (run, workflow, user, first_seen_at);
CREATE INDEX ix_outbox_order ON outbox (destination, id, recipient);
CREATE INDEX ix_node_faults_at ON node_faults (at);
CREATE INDEX ix_tallies_days ON tallies (day, category, user, is_last, nodes, gpus, spare_gpus, started_at, ended_at, interrupted, stopped_at, stalled, unsaved, redone, restarting, unmeasured);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('audit',69);
INSERT INTO "sqlite_sequence" VALUES('advice',14);
COMMIT;
