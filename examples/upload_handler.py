"""A web service that enrols, verifies and forgets people from uploaded videos.

    FLASK_MODEL=door.skbf FLASK_TOKEN=SECRET flask --app examples/upload_handler.py run

Only your own back end may hold the token: whoever can enrol a name can pass as that person.
"""

from hmac import compare_digest
from pathlib import Path

from flask import Flask, abort, request

from skbiofuse import InputError, load, recipes, save
from skbiofuse.verification import lock

app = Flask(__name__)
app.config["MAX_CONTENT_LENGTH"] = 20_000_000  # bytes; a larger upload gets status 413
app.config.from_prefixed_env(loads=str)
app.register_error_handler(InputError, lambda error: ({"error": str(error)}, 422))
app.register_error_handler(FileNotFoundError, lambda _: ({"error": "nobody is enrolled"}, 404))
model_path = Path(app.config["MODEL"])


@app.before_request
def check_token():
    token, header = app.config.get("TOKEN"), request.headers.get("Authorization", "")
    if not (token and compare_digest(header.encode(), f"Bearer {token}".encode())):
        abort(401)


def read_samples():
    """Return the uploads as bytes. A client's text, such as a file name, is never a path."""
    return [{"video": file.read()} for file in request.files.getlist("video")] or abort(400)


@app.put("/people/<name>")
def enroll_person(name):
    samples = read_samples()
    with lock(model_path):  # from load to save, or concurrent requests would lose an update
        verifier = load(model_path) if model_path.exists() else recipes.pretrained()
        save(verifier.enroll(samples, name), model_path)
    return "", 204


@app.post("/people/<name>/verify")
def verify_claim(name):
    """Return only the decision: a score would let an attacker improve a forgery step by step."""
    return {"accepted": bool(load(model_path).verify(read_samples(), name).all())}


@app.delete("/people/<name>")
def forget_person(name):
    with lock(model_path):
        save(load(model_path).forget(name, force=True), model_path)
    return "", 204
