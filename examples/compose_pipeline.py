"""Compose a speech expert as a Pipeline, and cross-validate it. The people are synthetic."""

from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from skbiofuse import CohortGMMScorer, MFCCTransformer, datasets

people = datasets.make_people(n_people=8, random_state=0)
first = people.data["session"] == 1
clips, names = people.data["audio"], people.target

speech = make_pipeline(MFCCTransformer(), CohortGMMScorer())
search = GridSearchCV(speech, {"cohortgmmscorer__n_components": [2, 8]}, cv=3)
search.fit(clips[first], names[first])

print("chosen on the first session:", search.best_params_)
print("opinions, a row per probe and a column per person:", search.transform(clips[~first]).shape)
print(f"identified in the second session: {search.score(clips[~first], names[~first]):.0%}")
